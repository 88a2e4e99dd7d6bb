"""diff over 400 recipes in Python, without and with the cache. The edit reaches every one of them."""

import shutil

from benchmarks.repositories import LIBRARY, many_functions
from benchmarks.timing import PERFDOCS, median_run, timed


def run(folder, report):
    for name, text in (many_functions() | {"perfdocs.yml": "sources: [{kind: megatron-bridge}]\n"}).items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    git = ["git", "-c", "user.name=bench", "-c", "user.email=bench@localhost", "-c", "commit.gpgsign=false"]
    for words in (["init"], ["add", "--all"], ["commit", "--message=Recipes"]):
        timed([*git, *words], folder)
    (folder / LIBRARY).write_text((folder / LIBRARY).read_text().replace("fusion = True", "fusion = False"))
    rounds = []
    for _ in range(5):
        shutil.rmtree(folder / ".perfdocs", ignore_errors=True)
        rounds.append([timed([*PERFDOCS, "diff", "HEAD"], folder) for _ in ("first", "second")])
    first, second = (median_run(own) for own in zip(*rounds, strict=True))
    assert "400 recipes changed" in second.output and first.output == second.output
    report.note(f"diff of 400 recipes: {first.seconds:.2f} s, and again {second.seconds:.2f} s")
    report.at_most("a second diff, over the first", second.seconds / first.seconds, 1 / 3)
