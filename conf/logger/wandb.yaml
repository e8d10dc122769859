_target_: rlexp.tracking.wandb_logger.WandbLogger
project: null  # null: WANDB_PROJECT, or else rlexp.
entity: null   # null: WANDB_ENTITY, or else your default entity.
mode: auto  # online, offline, or auto: WANDB_MODE if it is set, and else online if you are logged in.
artifacts: false  # Upload each final policy.
