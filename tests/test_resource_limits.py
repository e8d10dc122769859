"""Memory limits, and directories that cannot be written."""

import os
import subprocess
import sys

import pytest
from helpers import TESTS

from rlexp import memory

LARGE_REPLAY = ["buffer.capacity=1e8", "total_steps=1e8", "logger=none"]


@pytest.fixture
def write_cgroup(tmp_path, monkeypatch):
    def write(membership, files):
        (tmp_path / "membership").write_text(membership)
        for name, content in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(f"{content}\n")

    monkeypatch.setattr(memory, "CGROUP_ROOT", tmp_path)
    monkeypatch.setattr(memory, "CGROUP_MEMBERSHIP", tmp_path / "membership")
    return write


@pytest.mark.parametrize(
    ("membership", "files"),
    [
        ("0::/job/step\n", {"job/step/memory.max": "max", "job/memory.max": 10**8}),
        ("0::/\n", {"memory.max": 10**8}),
        (
            "5:cpu,cpuacct:/other\n4:memory:/job/step\n0::/\n",
            {
                "memory/job/step/memory.limit_in_bytes": 2**63 - 4096,
                "memory/job/memory.limit_in_bytes": 10**8,
                "memory/other/memory.limit_in_bytes": 1,
            },
        ),
        ("4:memory:/docker/abc\n", {"memory/memory.limit_in_bytes": 10**8}),
    ],
    ids=["v2 ancestor", "v2 container", "v1 ancestor", "v1 container"],
)
def test_cgroup_limit_is_read(write_cgroup, membership, files):
    write_cgroup(membership, files)
    assert memory.total_memory() == 10**8


@pytest.mark.parametrize(
    "variables",
    [
        {"SLURM_MEM_PER_NODE": "100"},
        {"SLURM_MEM_PER_NODE": "0", "SLURM_MEM_PER_CPU": "25", "SLURM_CPUS_ON_NODE": "4"},
        {"SLURM_MEM_PER_GPU": "50", "SLURM_GPUS_ON_NODE": "2"},
    ],
)
def test_slurm_limit_is_read(monkeypatch, variables):
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    assert memory.total_memory() == 100 * 2**20


def test_replay_over_the_limit_is_rejected_and_the_limit_is_named(cli, write_cgroup):
    write_cgroup("0::/\n", {"memory.max": 10**9})
    code, output = cli(*LARGE_REPLAY)
    assert (code, "the cgroup limit is 1.0 GB" in output) == (2, True), output
    code, output = cli("cluster=slurm", "hydra.launcher.mem_gb=2", *LARGE_REPLAY)
    assert (code, "hydra.launcher.mem_gb allows 2.1 GB" in output) == (2, True), output


@pytest.mark.skipif(sys.platform != "linux", reason="needs a mount namespace")
def test_kernels_are_cached_with_a_read_only_package_and_home(tmp_path):
    home, temporary = tmp_path / "home", tmp_path / "tmp"
    home.mkdir()
    temporary.mkdir()
    script = 'for d in "$1" "$HOME"; do mount -o bind,ro "$d" "$d" || exit; done; shift; exec "$@"'
    namespace = ["unshare", "--mount", "--map-root-user", "sh", "-c", script, "-", TESTS.parent]
    environment = {"PATH": os.environ["PATH"], "PYTHONPATH": TESTS.parent}
    environment |= {"HOME": home, "TMPDIR": temporary}
    program = "import os, rlexp.runner.episodes\n"
    program += "os.makedirs(os.environ['WANDB_DATA_DIR'], exist_ok=True)"
    command = [*namespace, sys.executable, "-c", program]
    for compiles in (True, False):
        process = subprocess.run(command, env=environment, capture_output=True, text=True)
        assert (process.returncode, "Compiling" in process.stderr) == (0, compiles), process.stderr
    (directory,) = temporary.iterdir()
    assert directory.stat().st_mode & 0o777 == 0o700
