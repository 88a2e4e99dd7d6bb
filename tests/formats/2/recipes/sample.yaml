perfdocs_format: 1
launched:
  extends: imported
  trainer: command
  command: [sh, -c, "echo step,step_time_s; for n in 1 2 3 4 5 6; do echo $n,2.0; done"]
  env: {JUDGE_KEY: not-a-real-key}
events:
  extends: imported
  checks: ['max(data["ray/node.0.gpu.0.mem_gb"]) == 61']
