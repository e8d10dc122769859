"""Approximators: PyTorch modules, and the executors that run one for each member."""
