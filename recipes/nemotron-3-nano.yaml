# The values of Megatron-Bridge v0.3.1's performance configurations.
perfdocs_format: 1

_nemotron-3-nano:
  extends: _bridge-moe
  model: nemotron-3-nano
  seq_length: 8192
  gpus: 8
  global_batch_size: 512
  parallel: {ep: 8}
  options:
    cuda_graph_scope: [attn, mamba, moe_router, moe_preprocess]

_nemotron-3-nano-h100:
  extends: _nemotron-3-nano
  system: h100
  gpus: 16
  global_batch_size: 1024

nemotron-3-nano-h100-bf16:
  extends: _nemotron-3-nano-h100
  precision: bf16
  options:
    cuda_graph_scope: [attn, mamba]
    recompute_modules: [moe, layernorm]

nemotron-3-nano-h100-fp8:
  extends: _nemotron-3-nano-h100
  precision: fp8
  options:
    cuda_graph_scope: [mamba]
    recompute_modules: [moe, layernorm, core_attn, moe_act]

nemotron-3-nano-gb200-bf16:
  extends: _nemotron-3-nano
  system: gb200
  precision: bf16
  micro_batch_size: 2

nemotron-3-nano-gb200-mxfp8:
  extends: nemotron-3-nano-gb200-bf16
  precision: mxfp8

nemotron-3-nano-gb300-bf16:
  extends: _nemotron-3-nano
  system: gb300
  precision: bf16
  micro_batch_size: 4

nemotron-3-nano-gb300-mxfp8:
  extends: nemotron-3-nano-gb300-bf16
  precision: mxfp8
