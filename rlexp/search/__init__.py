"""Methods that maximise a noisy score by proposing points. They know nothing of RL."""
