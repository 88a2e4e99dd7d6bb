# Megatron-Bridge v0.3.1's "v2" configurations on 256 GPUs, and its large-scale variant of each.
perfdocs_format: 1

_qwen3-235b-a22b:
  extends: _bridge-moe
  model: qwen3-235b-a22b
  seq_length: 4096
  gpus: 256
  global_batch_size: 8192
  time_limit: "2:00:00"
  parallel: {pp: 8, ep: 32}
  options:
    cuda_graph_scope: [attn, moe_router, moe_preprocess]

_large-scale:
  global_batch_size: 512

qwen3-235b-a22b-h100-bf16:
  extends: _qwen3-235b-a22b
  system: h100
  precision: bf16
  parallel: {tp: 2, vp: 4}
  options:
    moe_flex_dispatcher_backend: deepep
    moe_a2a_overlap: true
    cuda_graph_impl: null
    cuda_graph_scope: null

qwen3-235b-a22b-h100-fp8:
  extends: qwen3-235b-a22b-h100-bf16
  precision: fp8

qwen3-235b-a22b-h100-fp8-large-scale:
  extends: [qwen3-235b-a22b-h100-fp8, _large-scale]

qwen3-235b-a22b-gb200-bf16:
  extends: _qwen3-235b-a22b
  system: gb200
  precision: bf16
  parallel: {ep: 8}

qwen3-235b-a22b-gb200-mxfp8:
  extends: _qwen3-235b-a22b
  system: gb200
  precision: mxfp8

qwen3-235b-a22b-gb200-mxfp8-large-scale:
  extends: [qwen3-235b-a22b-gb200-mxfp8, _large-scale]

qwen3-235b-a22b-gb300-bf16:
  extends: _qwen3-235b-a22b
  system: gb300
  precision: bf16
  micro_batch_size: 2
  parallel: {pp: 4}

qwen3-235b-a22b-gb300-mxfp8:
  extends: qwen3-235b-a22b-gb300-bf16
  precision: mxfp8

qwen3-235b-a22b-gb300-mxfp8-large-scale:
  extends: [qwen3-235b-a22b-gb300-mxfp8, _large-scale]
