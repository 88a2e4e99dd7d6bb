"""Hugging Face Trainer, and those built on it: TRL, LLaMA-Factory, Axolotl and ms-swift."""
