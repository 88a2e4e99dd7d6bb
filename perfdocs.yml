perfdocs_format: 1

pages:
  nemo-rl:
    title: NeMo RL
    intro: >-
      These are NVIDIA's published figures for reinforcement learning with NeMo RL.
      They are not runs of this project.
    select: {kind: cited, family: rl}
  megatron-bridge:
    title: Megatron-Bridge
    intro: >-
      These are NVIDIA's published figures for training with Megatron-Bridge.
      They are not runs of this project.
    select: {kind: cited, family: training}
  measured:
    title: Measured by perfdocs
    intro: >-
      Runs of this project's own recipes. Rows on a CPU train toy models, which proves the path
      from recipe to page and says nothing about any GPU.
    select: {kind: measured}

release:
  suites: [smoke]

# The pages audited here are NVIDIA's, of other releases than the bundled recipes follow.
audit_against_recipes: false
