# Hydra's grid, in which an override applies to the jobs that it fits.
_target_: hydra_plugins.rlexp_sweeper.StudySweeper
params: null
