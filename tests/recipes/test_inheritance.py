import pytest

from support.sandbox import megatron_log

FAMILY = """\
_base:
  gpus: 8
  parallel: {tp: 2, pp: 2}
  options: {scope: [a, b], image: 25.10, limit: 1:30:00, rate: 1e-4, country: no}
_fast:
  precision: FP8
child: &child
  extends: [_base, _fast]
  parallel: {pp: null, cp: 2}
  options: {scope: [c]}
twin: *child
"""


def test_mappings_merge_lists_replace_and_null_restores(project):
    project.write("recipes/family.yaml", FAMILY)
    shown = project.json("recipes", "child")
    assert shown["fields"] == {
        "gpus": 8,
        "precision": "fp8",
        "parallel.tp": 2,
        "parallel.cp": 2,
        "options.scope": ["c"],
        "options.image": "25.10",
        "options.limit": "1:30:00",
        "options.rate": 1e-4,
        "options.country": "no",
    }
    assert shown["origins"]["precision"] == {"recipe": "_fast", "file": "recipes/family.yaml", "line": 6}
    assert project.json("recipes", "twin")["fields"] == shown["fields"]
    assert "_base (recipes/family.yaml:3)" in project("recipes", "child").out
    assert "_base" not in project("recipes").out


@pytest.fixture
def with_config(project):
    base = {
        "grpo": {"num_prompts_per_step": 64, "num_generations_per_prompt": 32, "max_num_steps": 10},
        "policy": {
            "model_name": "Qwen/Qwen3-30B-A3B",
            "precision": "bfloat16",
            "max_total_sequence_length": 512,
            "train_global_batch_size": "${mul:${grpo.num_prompts_per_step}, 8}",
            "megatron_cfg": {"enabled": True, "expert_model_parallel_size": 8},
            "generation": {
                "vllm_cfg": {
                    "tensor_parallel_size": 2,
                    "max_model_len": "${policy.max_total_sequence_length}",
                }
            },
        },
        "data": {"dataset_name": "old", "shuffle": True},
        "logger": {"log_dir": "${oc.env:NOT_SET_ANYWHERE}"},
        "cluster": {"num_nodes": 1, "gpus_per_node": 8},
    }
    project.write("configs/base.yaml", base)
    child = {
        "defaults": "../base.yaml",
        "policy": {"max_total_sequence_length": 4096},
        "cluster": {"num_nodes": 4},
    }
    project.write(
        "configs/perf/grpo-4n8g.yaml", child | {"data": {"_override_": True, "dataset_name": "new"}}
    )
    project.recipes(rl={"trainer": "nemo-rl", "system": "h100", "config": "configs/perf/grpo-4n8g.yaml"})
    return project


def test_a_nemo_rl_file_gives_the_fields(with_config):
    wanted = {
        "model": "qwen3-30b-a3b",
        "task": "grpo",
        "gpus": 32,
        "seq_length": 4096,
        "global_batch_size": 512,
    }
    wanted |= {"parallel.ep": 8, "generation.tp": 2, "dataset": "new", "precision": "bf16"}
    assert wanted.items() <= with_config.json("recipes", "rl")["fields"].items()


def test_a_suite_may_list_nemo_rls_scripts(with_config):
    with_config.write("recipes/suites/perf.txt", "# H100\ntests/test_suites/llm/performance/grpo-4n8g.sh\n")
    assert [recipe["name"] for recipe in with_config.json("recipes", "perf")] == ["rl"]


def test_the_whole_config_counts_but_not_its_logging(with_config):
    with_config.commit()
    with_config.edit("configs/base.yaml", "${oc.env:NOT_SET_ANYWHERE}", "elsewhere")
    with_config.edit("configs/base.yaml", "shuffle: true", "shuffle: false")
    assert with_config.json("diff", "HEAD")["changed"] == {}
    with_config.edit(
        "configs/base.yaml", "enabled: true", "enabled: true\n    activation_checkpointing: true"
    )
    changed = with_config.json("diff", "HEAD")["changed"]
    assert changed == {"rl": {"config.policy.megatron_cfg.activation_checkpointing": [None, True]}}


def test_a_run_that_fails_a_check_stays_out(project):
    project.recipes(strict={"checks": ['mean(data["lm loss"]) < 1']})
    done = project(
        "import", project.write("log", megatron_log()), "--release", "v1", "--recipe", "strict", status=1
    )
    assert 'The check mean(data["lm loss"]) < 1 fails: the value is 3.17989.' in done.err
    assert "no result to show" in project.page("index")
