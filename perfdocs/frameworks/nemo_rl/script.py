"""What a test script of NeMo RL does. bash runs it in a scratch copy, with stand-ins for its programs."""

import posixpath
import re
import shutil
import tempfile
from dataclasses import dataclass, field
from pathlib import Path

from perfdocs.recipes.repository import run_apart
from perfdocs.util import limits
from perfdocs.util.findings import PerfdocsError

_TEXT_TOOLS = (
    "bash",
    "basename",
    "dirname",
    "realpath",
    "readlink",
    "sed",
    "seq",
    "tr",
    "cut",
    "expr",
    "env",
)
_LAUNCH_VARIABLES = ("NUM_NODES", "GPUS_PER_NODE", "NUM_RUNS", "NUM_MINUTES", "SEGMENT_SIZE")
_NO_SETTINGS = (
    *("PATH", "HOME", "TMPDIR", "LC_ALL", "PWD", "OLDPWD", "SHLVL", "_", "BASH_ENV", "PERFDOCS_CALLS"),
    *("PYTHONPATH", "EXP_NAME", "perfdocs_file", *_LAUNCH_VARIABLES),
)
# The launcher evaluates the block by itself, and then the job runs the script.
_WRITE_BLOCK = f'for name in {" ".join(_LAUNCH_VARIABLES)}; do perfdocs_write block $name "${{!name}}"; done'
_DRIVER = f'(eval "$1"; {_WRITE_BLOCK}); bash "$0"'
_BLOCK = re.compile(r"^# =+ BEGIN CONFIG =+.*?^# =+ END CONFIG =+", re.M | re.S)
_SYNTAX_ERROR = re.compile(
    r"^(\S+): line (\d+): "
    r"((?:syntax error(?: near unexpected|: unexpected end| in conditional)"
    r"|unexpected EOF|conditional binary).*)",
    re.M,
)
_MOST_VARIABLES = 12


@dataclass
class Call:
    """A call of uv or python."""

    file: str
    line: int
    words: list[str]

    @property
    def program(self) -> str:
        return next((word for word in self.words if word.endswith(".py")), "")

    def after(self, word: str) -> list[str]:
        return self.words[self.words.index(word) + 1 :]


@dataclass
class Script:
    calls: list[Call] = field(default_factory=list)
    # Those of the repository that bash read: the script, and what it sources or starts.
    files: list[str] = field(default_factory=list)
    # The launcher's variables, from the CONFIG block.
    block: dict[str, str] = field(default_factory=dict)
    exported: dict[str, str] = field(default_factory=dict)
    # The variables that it needs from the user. Each is read as the text $NAME.
    needs: list[str] = field(default_factory=list)

    @property
    def training(self) -> Call | None:
        has_config = (call for call in self.calls if any(word.startswith("--config") for word in call.words))
        return next((call for call in has_config if Path(call.program).name.startswith("run_")), None)

    @property
    def checks(self) -> list[tuple[str, Call]]:
        """Those on the training's own metrics."""
        calls = [call for call in self.calls if call.program.endswith("check_metrics.py")]
        given = [(call.after(call.program) or [""], call) for call in calls]
        return [
            (one, call) for words, call in given if words[0].endswith("/metrics.json") for one in words[1:]
        ]


def prepare(copy: Path) -> None:
    (tools := copy.parent / "tools").mkdir()
    for name in _TEXT_TOOLS:
        if program := shutil.which(name):
            (tools / name).symlink_to(program)
        elif name == "bash":
            raise PerfdocsError("Reading NeMo RL's scripts needs bash, which is not installed. Install it.")
    for script in copy.rglob("*.sh"):
        script.chmod(0o755)


def read_script(copy: Path, path: str) -> Script:
    if not (copy / path).is_file():
        raise PerfdocsError(f"its script {path} does not exist")
    text, needs = (copy / path).read_text(errors="replace"), list[str]()
    tested = re.findall(r"-z\s+\"?\$\{?(\w+)", text)
    while True:
        script, words = _run(copy, path, text, needs)
        # bash meets it only when it gets there, which may be after the training and before the checks.
        if broken := _SYNTAX_ERROR.search(words):
            raise PerfdocsError(broken[3], posixpath.normpath(broken[1]), int(broken[2]))
        if script.training:
            return script
        stopped_on = re.findall(r"line \d+: (\w+): (?!command not found|No such file)", words)
        wanted = [name for name in (*stopped_on[-1:], *tested) if name.isupper() and name not in needs]
        if not wanted or len(needs) >= _MOST_VARIABLES:
            lines = [line for line in words.splitlines() if not re.search(r"not found|^\[INFO", line)]
            said = f" ({' '.join(lines[-2:])[:300]})" if lines else ""
            raise PerfdocsError(f"its script never starts a run_*.py with --config{said}", path)
        needs.append(wanted[0])


def _run(copy: Path, path: str, text: str, needs: list[str]) -> tuple[Script, str]:
    tools, calls = copy.parent / "tools", Path(tempfile.mkdtemp(dir=copy.parent)) / "calls"
    calls.touch()
    own = {"PATH": tools, "BASH_ENV": Path(__file__).with_name("stand_ins.bash"), "PERFDOCS_CALLS": calls}
    env = {name: str(value) for name, value in own.items()} | {name: f"${name}" for name in needs}
    block = found[0] if (found := _BLOCK.search(text)) else ""
    command = [str(tools / "bash"), "-c", _DRIVER, str(copy / path), block]
    status, words = run_apart(command, copy, limits.SCRIPT_SECONDS, env)
    if status < 0:
        raise PerfdocsError(words, path)
    script = Script(needs=needs)
    written = calls.read_text(errors="replace").replace(f"{copy}/", "").replace(str(copy), ".")
    for kind, name, value, *rest in (record.split("\0") for record in written.split("\0\n\0")[:-1]):
        if kind == "call":
            script.calls.append(Call(name, int(value), rest))
        elif kind == "file" and not (file := posixpath.normpath(name)).startswith(("/", "..")):
            script.files += [file] if file not in script.files and (copy / file).is_file() else []
        elif kind == "block" and value:
            script.block[name] = value
        elif kind == "env" and name not in (*_NO_SETTINGS, *needs):
            script.exported[name] = value
    return script, words
