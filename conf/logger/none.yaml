_target_: rlexp.tracking.loggers.NoLogger
