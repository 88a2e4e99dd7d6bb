# The values of NeMo RL v0.6's performance recipes. The 128K recipe follows NVIDIA-NeMo/RL pull request 1771.
perfdocs_format: 1

_grpo-qwen3-30b-a3b:
  trainer: nemo-rl
  task: grpo
  model: qwen3-30b-a3b
  dataset: OpenMathInstruct-2
  precision: bf16
  seq_length: 4096
  global_batch_size: 512
  micro_batch_size: 1
  steps: 10
  time_limit: "1:40:00"
  parallel: {ep: 8}
  generation: {precision: bf16, prompts: 64, samples_per_prompt: 32}
  checks:
    - median(data["train/token_mult_prob_error"]) < 1.1

grpo-qwen3-30b-a3b-h100:
  extends: _grpo-qwen3-30b-a3b
  system: h100
  gpus: 32
  generation: {tp: 2}

grpo-qwen3-30b-a3b-h100-1off:
  extends: grpo-qwen3-30b-a3b-h100
  parallel: {pp: 2}
  generation: {off_policy_steps: 1, gpus: 16}

grpo-qwen3-30b-a3b-h100-128k:
  extends: grpo-qwen3-30b-a3b-h100
  seq_length: 131072
  rope_scaling: {rope_type: yarn, factor: 4.0, original_max_position_embeddings: 32768}
  parallel: {tp: 4, cp: 8}
  options:
    policy.megatron_cfg.activation_checkpointing: true
    policy.megatron_cfg.empty_unused_memory_level: 1
    policy.megatron_cfg.optimizer.lr: 3e-7
    policy.megatron_cfg.optimizer.min_lr: 3e-8
    policy.megatron_cfg.scheduler.lr_warmup_iters: 50
    policy.megatron_cfg.scheduler.lr_warmup_init: 3e-8
  env:
    PYTORCH_CUDA_ALLOC_CONF: expandable_segments:False
    # Without it, that pull request's Megatron import does not apply YaRN.
    NRL_MCORE_OVERRIDE_EMBEDDING_TYPE: 1
  checks:
    - mean(data["train/token_mult_prob_error"]) < 1.1
    - data["train/token_mult_prob_error"]["10"] < 1.1

grpo-qwen3-30b-a3b-gb200:
  extends: _grpo-qwen3-30b-a3b
  system: gb200
  gpus: 16
  parallel: {ep: 16}

grpo-qwen3-30b-a3b-gb200-1off:
  extends: _grpo-qwen3-30b-a3b
  system: gb200
  gpus: 16
  generation: {off_policy_steps: 1, gpus: 8}
