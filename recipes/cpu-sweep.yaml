# A small sweep of a toy model. On a CPU, each "GPU" is a process with one thread.
perfdocs_format: 1

cpu-sweep:
  extends: _smoke-pretrain
  model: toy-llama
  options: {threads: 1}
  matrix:
    gpus: [1, 2]
    micro_batch_size: [1, 4, 16]
