"""The quick start's commands, run as it writes them."""

import re
import shlex
import shutil

from support.needs import REPOSITORY, shared
from support.sandbox import Sandbox, megatron_log

PAGE = (REPOSITORY / "docs/quick-start.md").read_text()
# A command with its output. `serve` and `run` have none right below them, and are tested elsewhere.
SHOWN = re.findall(r"```sh\nperfdocs (.*)\n```\n\n```text\n([^`]*)```", PAGE)


def followed(folder):
    """Each command's name, the output that the page shows, and what it prints."""
    for line, shown in SHOWN:
        command, _, entered = line.partition(" && cd ")
        done = Sandbox(folder)(*shlex.split(command))
        folder /= entered
        yield command.split()[0], shown, done.out + done.err


def test_its_commands_lead_from_logs_to_a_checked_site(nowhere):
    for seed, name in enumerate(("bf16", "mxfp8")):
        nowhere.write(f"logs/{name}.txt", megatron_log(seed=seed))
    steps = list(followed(nowhere.root))
    assert [name for name, _, _ in steps] == ["init", "import", "import", "build", "check"]
    assert all(shown in printed for name, shown, printed in steps if name != "import")
    assert "[measured]" in nowhere.read("benchmarks/docs/performance/training.md")


def test_its_output_is_that_of_the_real_logs(nowhere):
    (nowhere.root / "logs").mkdir()
    for name in ("bf16", "mxfp8"):
        shutil.copy(
            shared(f"corpus/torchtitan/gb200-llama3-8b-{name}.txt"), nowhere.root / f"logs/{name}.txt"
        )
    for _, *texts in followed(nowhere.root):
        shown, printed = (re.sub(r"\b[0-9a-f]{12}\b", "ID", text).splitlines() for text in texts)
        assert [line for line in shown if line not in printed] == []
