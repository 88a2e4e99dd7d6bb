"""What a benchmark is: facts, metrics, steps, catalogues, FLOPs and releases."""
