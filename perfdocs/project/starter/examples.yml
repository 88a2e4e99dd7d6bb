
# With no page declared, results appear on a training page and an RL page.
# pages:
#   pretraining:
#     title: Pre-training performance
#     select: {task: pretrain}
#     group_by: model

# What `perfdocs check --release` and `perfdocs publish` require.
# release:
#   suites: [smoke]
#   waivers:
#     smoke-moe: the reason that this recipe may lack a result

# For `perfdocs run --on hopper`.
# clusters:
#   hopper:
#     account: perf
#     partition: batch
#     image: /images/nemo-26.08.sqsh
#     mounts: [/lustre:/lustre]
