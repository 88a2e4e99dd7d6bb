perfdocs_format: 1
_base: {model: tiny, system: x1, precision: bf16, gpus: 8, seq_length: 4096, global_batch_size: 128}
imported:
  extends: _base
  parallel: {tp: 2}
  window: last:4
  checks: ['max(data["lm loss"]) < 9']
launched:
  extends: _base
  trainer: command
  command: [sh, -c, "echo step,step_time_s; for n in 1 2 3 4 5 6; do echo $n,2.0; done"]
rl: {trainer: nemo-rl, system: h100, config: configs/grpo.yaml}
