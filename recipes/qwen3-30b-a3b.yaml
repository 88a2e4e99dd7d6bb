# The values of Megatron-Bridge v0.3.1's performance configurations.
perfdocs_format: 1

_qwen3-30b-a3b:
  extends: _bridge-moe
  model: qwen3-30b-a3b
  seq_length: 4096
  gpus: 8
  global_batch_size: 512
  parallel: {ep: 8}
  options:
    cuda_graph_scope: [moe_router, moe_preprocess]

qwen3-30b-a3b-h100-bf16:
  extends: _qwen3-30b-a3b
  system: h100
  precision: bf16
  gpus: 16
  global_batch_size: 1024
  parallel: {ep: 16}

qwen3-30b-a3b-h100-fp8:
  extends: qwen3-30b-a3b-h100-bf16
  precision: fp8
  options: {cuda_graph_impl: null, cuda_graph_scope: null}

_qwen3-30b-a3b-gb200:
  extends: _qwen3-30b-a3b
  system: gb200
  micro_batch_size: 4

qwen3-30b-a3b-gb200-bf16:
  extends: _qwen3-30b-a3b-gb200
  precision: bf16
  options:
    cuda_graph_scope: [attn, moe_router, moe_preprocess]

qwen3-30b-a3b-gb200-mxfp8:
  extends: _qwen3-30b-a3b-gb200
  precision: mxfp8

qwen3-30b-a3b-gb300-bf16:
  extends: _qwen3-30b-a3b
  system: gb300
  precision: bf16
  micro_batch_size: 8

qwen3-30b-a3b-gb300-mxfp8:
  extends: qwen3-30b-a3b-gb300-bf16
  precision: mxfp8
