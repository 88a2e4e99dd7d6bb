"""`make upstream`: holds real clones of Megatron-Bridge and NeMo RL against ../shared/upstream."""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

EXPECTED = Path(__file__).parents[2] / "shared" / "upstream"
# An absent size is its default.
DEFAULTS = {f"parallel.{size}": 1 for size in ("tp", "pp", "cp", "ep")} | {"generation.off_policy_steps": 0}


def call(*command, cwd=None):
    done = subprocess.run(list(map(str, command)), cwd=cwd, capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"{' '.join(map(str, command))} failed:\n{done.stderr[-2000:]}")
    return done.stdout


def perfdocs(clone, commit, *arguments):
    """In a scratch clone at that commit, after `init` alone."""
    with tempfile.TemporaryDirectory() as folder:
        call("git", "clone", "--quiet", "--shared", "--no-checkout", clone, folder)
        # A clone may lack large files.
        call("git", "sparse-checkout", "set", "--no-cone", "/*", "!*.gif", "!*.png", cwd=folder)
        call("git", "checkout", "--quiet", commit, cwd=folder)
        call(sys.executable, "-m", "perfdocs", "init", cwd=folder)
        return json.loads(call(sys.executable, "-m", "perfdocs", *arguments, "--format", "json", cwd=folder))


def recipe_faults(clone, case):
    found = {recipe["name"]: recipe["fields"] for recipe in perfdocs(clone, case["commit"], "recipes")}
    yield from (f"only one side has {name}" for name in found.keys() ^ case["recipes"].keys())
    for name in found.keys() & case["recipes"].keys():
        ours, expected = DEFAULTS | found[name], DEFAULTS | {"parallel.vp": None} | case["recipes"][name]
        for key in (key for key, value in expected.items() if ours.get(key) != value):
            yield f"{name}: {key} is {ours.get(key)!r}, not {expected[key]!r}"


def change_faults(clone, case):
    diff = perfdocs(clone, case["after"], "diff", case["before"])
    if (diff["added"], diff["removed"], set(diff["changed"])) != (case["added"], [], set(case["changed"])):
        yield f"added {diff['added']}, removed {diff['removed']} and changed {list(diff['changed'])}"
    for name, fields in case["changed"].items():
        ours = diff["changed"].get(name, {})
        yield from (f"{name}: {key} is {ours.get(key)}" for key in fields if ours.get(key) != fields[key])


def main(bridge, rl):
    clones, failed = {"NVIDIA-NeMo/Megatron-Bridge": bridge, "NVIDIA-NeMo/RL": rl}, False
    if not (any(clones.values()) and EXPECTED.is_dir()):
        sys.exit(f"It needs {EXPECTED}, and a clone: make upstream BRIDGE=PATH RL=PATH")
    for file, faults_of in (("recipes.json", recipe_faults), ("changes.json", change_faults)):
        for case in json.loads((EXPECTED / file).read_text()):
            title = f"{case['repo']} {case.get('ref') or 'pull request ' + str(case['pull_request'])}"
            clone = clones[case["repo"]]
            faults = sorted(faults_of(Path(clone).resolve(), case)) if clone else []
            print(f"{title}: {'FAILED' if faults else 'ok' if clone else 'skipped'}", *faults, sep="\n  ")
            failed |= bool(faults)
    sys.exit(failed)


if __name__ == "__main__":
    main(*sys.argv[1:])
