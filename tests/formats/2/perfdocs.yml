perfdocs_format: 1
output: docs/performance
logs: used
plugins: [tools/team_jobs.py]
sources:
  - {kind: team-jobs, path: team}
metrics:
  power_w: {tag: power (mW), factor: 0.001, label: Power, unit: W}
pages:
  sample:
    title: Sample
    intro: Constructed for tests.
    group_by: model
    columns: [name, system, gpus, step_time_s, tokens_per_s_per_gpu, power_w]
release:
  suites: [all]
clusters:
  desk: {executor: local}
models:
  tiny: {layers: 2, hidden: 128, heads: 4, ffn: 256, vocab: 256}
