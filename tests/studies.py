"""Made-up studies, for reports whose numbers are known."""

import numpy as np
from helpers import job_of


def write_runs(directory, overrides, finals, status="finished", first_seed=0, **result):
    """Evaluation returns and lengths go from 10 to each of `finals`, or through each list in it.

    A run has ten episodes and takes two seconds.
    """
    job = job_of(f"output_dir={directory}", "name=a", "total_steps=100", *overrides)
    budget = job.config["total_steps"]
    for seed, final in enumerate(finals, start=first_seed):
        folder, curve = job.run_folder(seed), np.r_[10, final].tolist()
        folder.path.mkdir(parents=True)
        config = job.run_config(seed)
        folder.begin(config | {"eval": config["eval"] | {"period": budget // (len(curve) - 1)}}, {})
        steps = np.linspace(0, budget, len(curve)).astype(int).tolist()
        folder.append(
            "eval.csv", [[at, x, 0, x, 0, 1, 2] for at, x in zip(steps, curve, strict=True)]
        )
        folder.append("episodes.csv", [[n * budget // 10, n, n, 10] for n in range(1, 11)])
        folder.append("timings.csv", [[step, 2 * step / budget] for step in steps])
        folder.write_metrics([{"step": step, "loss": 1 / (1 + step)} for step in steps])
        record = {"status": status, "seed": seed, "steps": budget, "episodes": 10, "error": None}
        folder.write_result(
            record | {"started": "2020", "eval_capped": 0, "own_seconds": 2} | result
        )
