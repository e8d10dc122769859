"""A policy as a safetensors file: its module's state dict, and what is needed to rebuild it."""

import json
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any, NamedTuple

import safetensors.numpy

from rlexp import formats
from rlexp.arrays import State
from rlexp.controls import Controls
from rlexp.core import Policy, Spec, UsageError
from rlexp.encoding import Encoding

# One key holds all metadata, because safetensors writes several in a random order.
KEY = "rlexp"


class StoredPolicy(NamedTuple):
    tensors: State
    spec: Spec
    network: dict[str, Any]
    description: dict[str, Any]
    wrappers: dict[str, Any]

    @property
    def outputs(self) -> int:
        """How many the agent asked its network for, before any atoms or value stream."""
        form = self.description
        return int(form.get("outputs", self.spec.actions) * (2 if form.get("halves") else 1))


def encode_policy(
    policy: Policy, member: int, spec: Spec, network: Mapping[str, Any], wrappers: Mapping[str, Any]
) -> bytes:
    """`wrappers` is the result of `Env.export_wrappers`. Optional keys are written only if set."""
    record: dict[str, Any] = {
        "format": formats.FORMAT,
        "spec": asdict(spec),
        "network": network,
        "policy": policy.describe(),
    } | ({"wrappers": wrappers} if wrappers else {})
    for field in record["spec"]["encoding"]["fields"]:
        if not field["float_pixels"]:
            del field["float_pixels"]
    tensors = {name: view.copy() for name, view in policy.approximator.tensors(member).items()}
    return safetensors.numpy.save(tensors, {KEY: json.dumps(record, sort_keys=True)})


def read_policy(path: Path) -> StoredPolicy:
    try:
        with safetensors.safe_open(path, "numpy") as file:
            record = json.loads((file.metadata() or {})[KEY])
        tensors = safetensors.numpy.load_file(path)
    except FileNotFoundError:
        raise UsageError(f"{path} does not exist. Give the folder of a finished run.") from None
    except (safetensors.SafetensorError, KeyError, ValueError) as error:
        raise UsageError(f"{path} is damaged or not from rlexp ({error}).") from error
    formats.require_known_format(record, path)
    spec = record["spec"] | {"encoding": Encoding.from_json(record["spec"]["encoding"]["fields"])}
    spec["bounds"] = tuple(bound and tuple(bound) for bound in spec["bounds"])
    spec["available"] = tuple(spec["available"])
    spec["controls"] = spec["controls"] and Controls.from_json(spec["controls"])
    wrappers = record.get("wrappers", {})
    return StoredPolicy(tensors, Spec(**spec), record["network"], record["policy"], wrappers)
