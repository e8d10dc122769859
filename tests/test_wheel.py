import subprocess
import sys
import zipfile

from helpers import TESTS, command

import rlexp


def test_the_wheel_runs_a_sweep_away_from_the_checkout(tmp_path):
    builder = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path]
    subprocess.run(builder, cwd=TESTS.parent, check=True, capture_output=True)
    zipfile.ZipFile(next(tmp_path.glob("*.whl"))).extractall(tmp_path / "site")
    (tmp_path / "work").mkdir()

    sweep = ["experiment=demo", "seeds=1", "total_steps=100", "logger=none", "workers=1"]
    code, output = command(tmp_path / "work", *sweep, PYTHONPATH=str(tmp_path / "site"))
    assert code == 0, output
    assert output.count("Compiling rlexp's kernels") == 1
    assert rlexp.load_runs(tmp_path / "work")["status"].tolist() == ["finished"] * 5
    (master,) = tmp_path.glob("work/outputs/*/.hydra/*/multirun.yaml")
    assert str(tmp_path / "site/rlexp/conf") in master.read_text()
