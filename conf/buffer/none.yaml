# No replay: an update learns from the newest train_period transitions, whatever the batch_size.
_target_: rlexp.replay.latest.NoReplay
