"""The Ray preset on a real local Ray. `make test-ray` installs `rlexp[ray]` and runs it."""

import os
import subprocess
import sys
import tempfile

import pytest
from helpers import command
from test_resume import records

# FrozenLake is not compiled, so its task starts a worker process.
SWEEP = ["env=cartpole,frozen_lake", "seeds=2", "total_steps=3000", "logger=none", "name=a"]


@pytest.mark.ray
def test_ray_gives_the_results_of_a_serial_run(tmp_path):
    """Ray asks cloud metadata addresses as it starts, so it gets a network of loopback alone."""
    for name in ("home", "ray", "serial"):
        (tmp_path / name).mkdir()
    (tmp_path / "home/ray_bootstrap_config.yaml").write_text("max_workers: 0\n")
    isolated = [
        "unshare",
        "--net",
        "--map-root-user",
        "sh",
        "-c",
        'ip link set lo up && exec "$@"',
        "-",
    ]
    train = [sys.executable, "-m", "rlexp.train", "cluster=ray", *SWEEP]
    with tempfile.TemporaryDirectory(prefix="r") as short:  # A socket's path has a limit.
        variables = {"HOME": str(tmp_path / "home"), "RAY_TMPDIR": short}
        variables |= {"RAY_USAGE_STATS_ENABLED": "0", "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}
        done = subprocess.run(
            [*isolated, *train, "+hydra.launcher.ray.init._node_ip_address=127.0.0.1"],
            cwd=tmp_path / "ray",
            env=os.environ | variables,
            capture_output=True,
            text=True,
            timeout=240,
        )
    assert done.returncode == 0, done.stderr
    assert command(tmp_path / "serial", "-m", *SWEEP, "workers=1")[0] == 0
    assert len(records(tmp_path / "ray")) == 16
    assert records(tmp_path / "ray") == records(tmp_path / "serial")
