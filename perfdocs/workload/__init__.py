"""The built-in trainer. It runs as its own process and alone imports PyTorch."""
