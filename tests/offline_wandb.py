"""Reads W&B's offline files back with W&B's own reader."""

import json
import subprocess
import sys
from collections import defaultdict
from types import SimpleNamespace


def read_runs(directory, kind="train"):
    folders = sorted(directory.glob("**/wandb/offline-run-*"))
    return [read_run(x) for x in folders if ("-summary" in x.name) == (kind == "summary")]


def read_run(folder):
    reader = [sys.executable, "-m", "wandb", "leet", "inspect", "--json", str(folder)]
    text = subprocess.run(reader, capture_output=True, text=True, check=True).stdout
    records = defaultdict(list)
    for record in map(json.loads, text.splitlines()):
        records[record["type"]].append(record.get(record["type"]))
    return SimpleNamespace(
        text=text,
        records=records,
        header=records["run"][0],
        config=records["run"][0]["config"]["update"],
        history=[record["item"] for record in records["history"]],
        summary={key: value for r in records["summary"] for key, value in r["update"].items()},
        exit_code=records["exit"][0]["exit_code"],
    )
