# Your own nn.Module. It is given those of `inputs`, `shape`, `outputs` and `spec` that it names.
_target_: ???
