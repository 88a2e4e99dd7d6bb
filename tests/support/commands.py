"""The command that one recipe gives on a cluster."""

import shlex

CLUSTER = {"account": "perf", "partition": "batch", "image": "/images/nemo.sqsh"}
RUN = ("run", "job", "--release", "v1", "--on", "ours")


class Planner:
    def __init__(self, project, recipe):
        self.project, self._recipe = project, recipe
        self.cluster()

    def cluster(self, **settings):
        self.project.write("perfdocs.yml", {"clusters": {"ours": CLUSTER | settings}})

    def plan(self, **changes):
        self.project.recipes(job=self._recipe | changes)
        return self.project.json(*RUN, "--dry-run")[0]

    def __call__(self, **changes):
        """With a space around each word, so that a part of a word is no match."""
        return f" {' '.join(shlex.split(self.plan(**changes)['command']))} "

    def refusal(self, **changes):
        self.project.recipes(job=self._recipe | changes)
        said = " ".join(self.project(*RUN, "--dry-run", status=1).err.split())
        assert "cannot honour" in said
        return said
