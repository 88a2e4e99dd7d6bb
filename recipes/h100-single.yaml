# The built-in trainer on one H100. FP32 weights, gradients and Adam state take 28 GB. By estimate,
# activations and the logits over 151,936 tokens take most of the rest.
perfdocs_format: 1

_qwen3-1.7b-h100:
  trainer: builtin
  task: pretrain
  model: qwen3-1.7b
  system: h100
  gpus: 1
  seq_length: 4096
  global_batch_size: 8
  micro_batch_size: 2
  steps: 30
  time_limit: "20:00"
  options:
    compile: true

qwen3-1.7b-h100-bf16:
  extends: _qwen3-1.7b-h100
  precision: bf16

qwen3-1.7b-h100-fp8:
  extends: _qwen3-1.7b-h100
  precision: fp8
