import json
import shutil

import pytest

from support.needs import REPOSITORY, shared

SOUND = {
    "model": "qwen3-30b-a3b",
    "trainer": "megatron-bridge",
    "system": "h100",
    "precision": "bf16",
    "gpus": 16,
}
SOUND |= {"seq_length": 4096, "global_batch_size": 1024}


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"global_batch_size": 1000}, "Use 992 or 1008"),
        ({"parallel": {"pp": 3}}, "16"),
        ({"parallel": {"tp": 2, "ep": 16}}, "etp"),
        ({"gpus": 24, "global_batch_size": 48, "parallel": {"ep": 24}}, "128 experts"),
        ({"model": "llama3-8b", "parallel": {"ep": 2}}, "expert"),
        ({"gpus": 64, "parallel": {"tp": 64}}, "heads"),
        ({"seq_length": 4098, "parallel": {"cp": 2}}, "seq_length"),
        ({"gpus": 32, "parallel": {"pp": 32}}, "layers"),
        ({"parallel": {"pp": 4, "vp": 5}}, "vp"),
        ({"parallel": {"vp": 2}}, "pp"),
        ({"global_batch_size": 24, "parallel": {"pp": 4, "vp": 2}}, "micro"),
        ({"parallel": {"pp": 2}, "options": {"cpu_offloading_num_layers": 4}}, "offload"),
        ({"parallel": {"pp": 2, "ep": 8}, "options": {"moe_a2a_overlap": True}}, "vp"),
        ({"parallel": {"pp": 2}, "options": {"pp_layout": "Et|t|tL"}}, "stage"),
        ({"options": {"sequence_parallel": True}}, "tp"),
        ({"precision": "nvfp4"}, "H100 has no nvfp4"),
        ({"seq_length": 131072}, "rope_scaling"),
        (
            {"seq_length": 131072, "rope_scaling": {"factor": 2, "original_max_position_embeddings": 32768}},
            "4 or more",
        ),
        ({"global_batchsize": 8}, "Did you mean 'global_batch_size'"),
        ({"extends": "_absent"}, "does not exist"),
        ({"extends": "faulty"}, "cycle"),
        ({"checks": ["open('x') < 1"]}, "not valid"),
        ({"gpus": "many"}, "'gpus' cannot be"),
    ],
)
def test_each_fault_is_found_with_its_place(project, change, words):
    project.recipes(sound=SOUND, faulty=SOUND | change)
    findings = project.json("lint", status=1)
    assert all(one["file"] == "recipes/own.yaml" and one["line"] > 8 for one in findings)
    assert any(words in one["message"] for one in findings), findings


def test_all_problems_come_in_one_pass(project):
    project.write("recipes/a.yaml", "one:\n  gpus: 8\n  gpus: 16\ntwo: {colour: red}\n_unused: {}\n")
    project.write("recipes/b.yaml", "one: {}\n")
    project.write("recipes/c.yaml", "broken: [\n")
    project.write("recipes/suites/s.txt", "one\nthree\n")
    places = {(one["file"], one["line"], one["severity"]) for one in project.json("lint", status=1)}
    assert places == {
        ("recipes/a.yaml", 3, "error"),
        ("recipes/a.yaml", 4, "error"),
        ("recipes/a.yaml", 5, "warning"),
        ("recipes/b.yaml", 1, "error"),
        ("recipes/c.yaml", 2, "error"),
        ("recipes/suites/s.txt", 2, "error"),
    }


def test_a_base_that_nothing_uses_warns(project):
    shutil.copy(shared("cases/changes/wrong-parent/before.yaml"), project.root / "recipes")
    (finding,) = project.json("lint")
    assert (finding["severity"], finding["message"].partition(":")[0]) == ("warning", "_nano-h100")


def test_bridges_187_recipes_pass(project):
    shutil.copy(shared("reference/bridge-v0.3.1-recipes.json"), project.root / "recipes/bridge.yaml")
    assert project.json("lint") == []
    assert len(project.json("recipes")) == 187 + 3


def test_the_bundled_recipes_hold_bridges_values(project):
    reference = json.loads(shared("reference/bridge-v0.3.1-recipes.json").read_text())
    shutil.copytree(REPOSITORY / "recipes", project.root / "recipes", dirs_exist_ok=True)
    listed = [one for one in project.json("recipes") if one["trainer"] == "megatron-bridge"]
    assert len(listed) == 21
    for name in (one["name"] for one in listed):
        theirs = reference.get(name) or reference.get(f"{name}-v2") or reference[f"{name}-v1"]
        project.recipes(theirs=theirs)
        ours, wanted = (project.json("recipes", one)["fields"] for one in (name, "theirs"))
        del ours["time_limit"]
        assert {"parallel.tp": 1, "parallel.pp": 1, "parallel.cp": 1} | ours == wanted
