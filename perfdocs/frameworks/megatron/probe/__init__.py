"""The program that resolves Bridge's recipes. It runs in a process of its own, on the standard library."""
