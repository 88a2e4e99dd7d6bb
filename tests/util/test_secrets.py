import gzip

import pytest

from perfdocs.util.secrets import redact
from support.sandbox import megatron_log, table_printer, tree_bytes

SECRET = "s3cr3tV4lue0987654321"


@pytest.mark.parametrize(
    "line",
    [
        f"export HF_TOKEN={SECRET}",
        f"  wandb_api_key ...................... {SECRET}",
        f"{{'api_key': '{SECRET}'}}",
        f"run_script.py -hf {SECRET} -m llama",
        f"run.py --hf_token {SECRET}",
        f"https://user:{SECRET}@host.test/repo",
        f"Authorization: Bearer {SECRET}",
        f"using hf_{SECRET}",
    ],
)
def test_a_secret_is_removed(line):
    assert SECRET not in redact(line)


@pytest.mark.parametrize(
    "line", ["eos_token: </s>", "tokenizer_type ..... NullTokenizer", "tokens_per_s: 120.5"]
)
def test_what_only_looks_like_one_stays(line):
    assert redact(line) == line


def _everything_stored(project):
    files = tree_bytes(project.root / "results") | tree_bytes(project.root / "docs")
    return b"".join(gzip.decompress(data) if name.endswith(".gz") else data for name, data in files.items())


def test_nothing_imported_holds_a_secret(project, monkeypatch):
    monkeypatch.setenv("MY_API_KEY", "only-known-by-value")
    log = project.write("a.log", f"HF_TOKEN={SECRET}\nhello only-known-by-value\n{megatron_log()}")
    project("import", log, "--release", "v1", "--set", f"command=train --api-key {SECRET}")
    project("render")
    stored = _everything_stored(project)
    assert b"consumed samples" in stored
    assert SECRET.encode() not in stored
    assert b"only-known-by-value" not in stored


def test_a_recipes_secret_reaches_the_job_and_nothing_else(project):
    command = table_printer(then="print('#', os.environ['WANDB_API_KEY'])")
    project.recipes(job={"trainer": "command", "command": command, "env": {"WANDB_API_KEY": SECRET}})
    shown = project("recipes", "job").out + project("run", "job", "--release", "v1", "--dry-run").out
    project("run", "job", "--release", "v1")
    project("render")
    assert b"# [redacted]" in _everything_stored(project)
    assert SECRET.encode() not in _everything_stored(project) + shown.encode()
