"""From run folders to tables and figures. Imports neither PyTorch nor Numba."""
