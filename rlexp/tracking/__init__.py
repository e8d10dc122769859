"""What a run leaves behind: its folder, which is the record, and a mirror in W&B."""
