"""A simulated NVIDIA driver: a libnvidia-ml.so.1 over a Python model whose state lies in a file."""
