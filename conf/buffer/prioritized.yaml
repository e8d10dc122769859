_target_: rlexp.replay.prioritized.PrioritizedReplay
capacity: 100_000
variant: proportional
alpha: 0.6       # How much priority counts. 0: uniform.
beta: 0.4        # How much of the bias the importance weights undo at the start,
final_beta: 1.0  # and at total_steps.
epsilon: 1e-6    # Added to each priority.
