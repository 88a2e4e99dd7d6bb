"""Trains a tiny model with Hugging Face Trainer on the CPU. Its arguments are what to report to."""

import os
import sys

import torch
from transformers import LlamaConfig, LlamaForCausalLM, Trainer, TrainingArguments

sizes = {"hidden_size": 16, "intermediate_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2}
samples = [{"input_ids": ids, "labels": ids} for ids in torch.randint(64, (64, 16))]
arguments = TrainingArguments(
    output_dir=os.environ["PERFDOCS_JOB_FOLDER"] + "/output",
    max_steps=int(os.environ["PERFDOCS_STEPS"]),
    per_device_train_batch_size=4,
    logging_steps=2,
    eval_strategy="steps",
    eval_steps=20,
    include_num_input_tokens_seen="all",
    report_to=sys.argv[1:],
    use_cpu=True,
)
model = LlamaForCausalLM(LlamaConfig(vocab_size=64, **sizes))
Trainer(model, arguments, train_dataset=samples, eval_dataset=samples[:4]).train()
