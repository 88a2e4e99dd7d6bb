"""perfdocs's own trainer. Its workload runs as its own process, and alone imports PyTorch."""
