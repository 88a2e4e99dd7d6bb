grpo: {num_prompts_per_step: 4, num_generations_per_prompt: 2}
policy:
  train_global_batch_size: ${mul:${grpo.num_prompts_per_step}, 2}
cluster: {num_nodes: 1, gpus_per_node: 8}
