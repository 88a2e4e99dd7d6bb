"""Projects in repositories that look like the two teams'."""

from benchmarks import repositories
from benchmarks.repositories import FUNCTIONS, function

BF16, FP8 = (f"llama3_8b_pretrain_8gpu_h100_{one}_config" for one in ("bf16", "fp8cs"))
GB200 = "llama3_8b_peft_4gpu_gb200_fp8mx_large_scale_config"
H100_FILE = f"{FUNCTIONS}/llama/h100/llama.py"
GRPO, GRPO_GB200, NIGHTLY = "grpo-qwen3-32b-1n8g", "grpo-qwen3-32b-2n4g", "grpo-nightly"


def adopt(sandbox, kind, files, **settings):
    for name, text in files.items():
        path = sandbox.write(name, text)
        path.chmod(0o755 if text.startswith("#!") else 0o644)
    sandbox.write("perfdocs.yml", {"sources": [{"kind": kind}], **settings})
    sandbox.write(".gitignore", "/.perfdocs/\n")
    sandbox.commit()
    return sandbox


def bridge(sandbox, more=None, **settings):
    h100 = function(BF16) + function(FP8, "fp8_cs", 256, "cfg.model.cuda_graph_impl = 'local'")
    files = repositories.bridge_functions(h100=h100, gb200=function(GB200, "fp8_mx", 8))
    return adopt(sandbox, "megatron-bridge", files | (more or {}), **settings)


def nemo_rl(sandbox, more=None, **settings):
    files = repositories.nemo_rl(performance=[GRPO], performance_gb200=[GRPO_GB200], nightly=[NIGHTLY])
    return adopt(sandbox, "nemo-rl", files | (more or {}), **settings)


def append(project, name, text):
    project.write(name, project.read(name) + text)


def fields(project):
    return {recipe["name"]: recipe["fields"] for recipe in project.json("recipes")}


def rl_log(seconds=40.0, steps=10):
    return "".join(
        f"\n{'=' * 25} Step {step}/{steps} {'=' * 25}\n📊 Training Results:\n  • Loss: 0.02\n"
        f"⏱️  Timing:\n  • Total step time: {seconds + step / 100:.2f}s\n"
        for step in range(1, steps + 1)
    )
