from itertools import pairwise

import pytest

from perfdocs.model.catalogue import builtin_catalogue
from perfdocs.model.flops import flops_per_token
from perfdocs.model.releases import checked_release, newest_version, release_key
from support.sandbox import H100

CATALOGUE = builtin_catalogue()


@pytest.mark.parametrize(
    ("model", "length", "gflops"),
    [
        ("llama3-8b", 8192, 51.47),
        ("llama3-70b", 8192, 449.22),
        ("llama3.1-405b", 8192, 2523.96),
        ("qwen3-30b-a3b", 4096, 23.006),
        ("qwen3-235b-a22b", 4096, 148.035),
        ("deepseek-v3", 4096, 259.99),
        ("gpt-oss-120b", 4096, 32.63),
        ("nemotron-3-nano", 8192, 20.77),
    ],
)
def test_flops_match_the_reference(model, length, gflops):
    assert flops_per_token(CATALOGUE.model(model), length) / 1e9 == pytest.approx(gflops, rel=1e-3)


@pytest.mark.parametrize(
    ("name", "system"),
    [
        ("NVIDIA B200", "b200"),
        ("NVIDIA GB200", "gb200"),
        ("DGX-H100", "h100"),
        ("NVIDIA H100 80GB HBM3", "h100"),
        ("NVIDIA H100 PCIe", "h100-pcie"),
        ("GH200", "gh200"),
        ("H1000", None),
    ],
)
def test_gpu_names_match_whole(name, system):
    assert getattr(CATALOGUE.system(name), "name", None) == system


def test_a_project_extends_the_catalogues(project):
    model = {"layers": 1, "hidden": 128, "heads": 1, "ffn": 128, "vocab": 128}
    project.write(
        "perfdocs.yml", {"models": {"tiny": model}, "systems": {"x1": {"peak_tflops": {"bf16": 1000}}}}
    )
    log = project.write(
        "steps.csv", "step,tokens_per_s_per_gpu\n" + "".join(f"{n},1e9\n" for n in range(1, 9))
    )
    facts = [
        "--set",
        "model=tiny",
        "--set",
        "system=x1",
        "--set",
        "precision=bf16",
        "--set",
        "seq_length=128",
    ]
    (run,) = project.json("parse", log, *facts)
    macs = (4 + 1 + 3 + 1) * 128**2
    assert (run["tflops_per_gpu"], run["tflops_source"]) == (pytest.approx(6 * macs / 1e3), "computed")
    assert run["mfu"] == pytest.approx(6 * macs / 1e6)


def test_an_unknown_gpu_gets_no_mfu(project):
    assert project.add_run("v1", facts=H100 | {"system": "x9"})["mfu"] is None
    assert project.add_run("v1")["mfu"] == pytest.approx(500 / 989)


def test_releases_are_text_in_version_order():
    ordered = ["nightly", "v0.9", "v0.10rc1", "v0.10", "26.1", "26.02", "26.02.01", "26.10"]
    assert all(release_key(older) < release_key(newer) for older, newer in pairwise(ordered))
    assert newest_version(["nightly", "pr-123"]) is None


@pytest.mark.parametrize("name", ["../up", "a/b", "", ".git", "v1 ", "-v", "a..b"])
def test_a_release_name_cannot_be_a_path(name):
    with pytest.raises(Exception, match="cannot name a release"):
        checked_release(name)
