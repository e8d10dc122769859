"""Training: the interaction loop, evaluation and worker processes."""
