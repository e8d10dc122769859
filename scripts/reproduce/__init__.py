"""Runs the textbook experiments and writes docs/reproduced.md."""
