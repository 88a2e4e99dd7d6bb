perfdocs_format: 1
output: docs/performance
pages:
  sample:
    title: Sample
    intro: Constructed for tests.
    select: {system: ["x*", h100]}
    group_by: model
    columns: [name, system, gpus, step_time_s, tokens_per_s_per_gpu, mfu]
release:
  suites: [all]
  waivers: {rl: It has never been run.}
audit_against_recipes: true
clusters:
  hopper: {account: perf, partition: batch, image: /images/a.sqsh, mounts: ["/data:/data"], time_limit: 1:30:00}
models:
  tiny: {layers: 2, hidden: 128, heads: 4, ffn: 256, vocab: 256}
systems:
  x1: {label: X1, peak_tflops: {bf16: 1000}}
