# What the Megatron-Bridge recipes share. Their values are those of Megatron-Bridge v0.3.1's
# performance configurations (scripts/performance/configs). A checkout of another version is followed
# instead, and then gives the sizes that these recipes leave out.
perfdocs_format: 1

_bridge-moe:
  trainer: megatron-bridge
  task: pretrain
  steps: 50
  time_limit: "1:00:00"
  micro_batch_size: 1
  parallel: {etp: 1}
  options:
    moe_flex_dispatcher_backend: hybridep
    cuda_graph_impl: transformer_engine
