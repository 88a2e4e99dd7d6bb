"""Weights & Biases: a container, like TensorBoard, that also holds the console and the hardware."""
