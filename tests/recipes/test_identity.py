import json

from support.runs import JOB, release_faults, store

LLAMA = {
    "model_type": "llama",
    "num_hidden_layers": 2,
    "hidden_size": 64,
    "num_attention_heads": 4,
    "intermediate_size": 128,
    "vocab_size": 256,
    "max_position_embeddings": 4096,
}


def test_the_architecture_is_part_of_what_ran(project):
    project.write("tiny/config.json", json.dumps(LLAMA))
    project.recipes(job=JOB | {"model": "tiny/config.json"})
    store(project, "v1")
    assert release_faults(project) == {}
    project.write("tiny/config.json", json.dumps(LLAMA | {"num_hidden_layers": 4}))
    cause = "since this run: architecture.num_hidden_layers was 2 and is now 4."
    assert cause in release_faults(project)["stale-row"]
