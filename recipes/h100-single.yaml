# The built-in trainer on one H100.
perfdocs_format: 1

_h100-single:
  trainer: builtin
  task: pretrain
  system: h100
  gpus: 1
  seq_length: 4096
  global_batch_size: 8
  micro_batch_size: 2
  steps: 30
  time_limit: "20:00"
  options:
    compile: true

# FP8 gains only where the matrix products outweigh its casts, so this pair has the width of Llama 3 8B.
llama3-8b-8-layers-h100-bf16:
  extends: _h100-single
  model: llama3-8b-8-layers
  precision: bf16

llama3-8b-8-layers-h100-fp8:
  extends: llama3-8b-8-layers-h100-bf16
  precision: fp8

_qwen3-1.7b-h100:
  extends: _h100-single
  model: qwen3-1.7b

qwen3-1.7b-h100-bf16:
  extends: _qwen3-1.7b-h100
  precision: bf16

qwen3-1.7b-h100-fp8:
  extends: _qwen3-1.7b-h100
  precision: fp8
