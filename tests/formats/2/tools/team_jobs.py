import tomllib

import perfdocs


class TeamJobs(perfdocs.RecipeSource):
    name = "team-jobs"

    def recipes(self, files):
        for name in files.names():
            yield {"name": name.removesuffix(".toml"), "file": name, **tomllib.loads(files.read(name))}
