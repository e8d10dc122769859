"""Converts numeric attribute values to JSON values and back, exactly and without pickle."""

import base64
import math
import random
import sys
from collections import Counter, OrderedDict, defaultdict, deque
from importlib import import_module
from typing import Any

import numpy as np

SEQUENCES = {"list": list, "tuple": tuple}
MAPPINGS = {"dict": dict, "Counter": Counter, "OrderedDict": OrderedDict}
DEFAULT_FACTORIES = {"int": int, "float": float, "list": list}
ITEM_BYTES = 200
"""What each item of a container counts towards `max_bytes`."""


class NotDataError(TypeError):
    """The value is or contains a string, a function or an object."""


class TooLargeError(ValueError):
    """The value exceeds `max_bytes`."""


def encode_value(value: Any, max_bytes: float = math.inf) -> Any:
    """Encode a number, array, tensor, random generator, or container of those.

    A Python number or None stays as it is, and any other value becomes `[tag, *contents]`. A string
    is accepted only as a key, since it may be a credential or a path of one instance.
    """

    def count_bytes(size: int) -> None:
        nonlocal max_bytes
        if (max_bytes := max_bytes - size) < 0:
            raise TooLargeError

    def encode(value: Any, is_key: bool = False) -> Any:
        cls, name = type(value), type(value).__name__
        if value is None or cls in (bool, int, float) or (is_key and cls is str):
            return value
        if isinstance(value, np.ndarray | np.generic) and value.dtype.kind in "biuf":
            count_bytes(value.nbytes)
            content = base64.b64encode(value.tobytes()).decode()
            tag = "array" if isinstance(value, np.ndarray) else "scalar"
            return [tag, value.dtype.str, list(value.shape), content]
        if "torch" in sys.modules and isinstance(value, sys.modules["torch"].Tensor):
            try:
                return ["tensor", encode(value.numpy(force=True))]
            except TypeError:  # NumPy lacks its dtype.
                raise NotDataError(name) from None
        if isinstance(value, np.random.Generator):
            state = dict(value.bit_generator.state)
            return ["generator", state.pop("bit_generator"), encode(state)]
        if cls is random.Random:
            return ["random", encode(value.getstate())]
        if cls in (*SEQUENCES.values(), deque):
            count_bytes(ITEM_BYTES * len(value))
            items = [encode(item, is_key) for item in value]
            return [name, items, value.maxlen] if cls is deque else [name, items]
        has_factory = cls is defaultdict and value.default_factory in DEFAULT_FACTORIES.values()
        if has_factory or cls in MAPPINGS.values():
            count_bytes(ITEM_BYTES * len(value))
            items = [[encode(key, True), encode(item)] for key, item in value.items()]
            return [name, items, value.default_factory.__name__] if has_factory else [name, items]
        raise NotDataError(name)

    return encode(value)


def decode_value(data: Any) -> Any:
    """It imports and calls nothing that `data` names, apart from NumPy's bit generators."""
    match data:
        case ["array" | "scalar" as tag, dtype, shape, content]:
            array = np.frombuffer(base64.b64decode(content), dtype).reshape(shape).copy()
            return array if tag == "array" else array[()]
        case ["tensor", array]:
            return import_module("torch").from_numpy(decode_value(array))
        case ["generator", "MT19937" | "PCG64" | "PCG64DXSM" | "Philox" | "SFC64" as name, state]:
            bit_generator = getattr(np.random, name)()
            bit_generator.state = decode_value(state) | {"bit_generator": name}
            return np.random.Generator(bit_generator)
        case ["random", state]:
            generator = random.Random()
            generator.setstate(decode_value(state))
            return generator
        case ["deque", items, max_length]:
            return deque(map(decode_value, items), max_length)
        case ["defaultdict", items, factory]:
            return defaultdict(DEFAULT_FACTORIES[factory], decode_value(["dict", items]))
        case [name, items] if name in SEQUENCES:
            return SEQUENCES[name](map(decode_value, items))
        case [name, items]:
            return MAPPINGS[name]({decode_value(key): decode_value(item) for key, item in items})
    return data


def assign_in_place(target: Any, value: Any) -> bool:
    """Give `target` the contents of `value`, so that other references see them, if it can be."""
    if isinstance(target, np.ndarray) and target.flags.writeable:
        if is_possible := target.shape == np.shape(value):
            target[...] = value
        return bool(is_possible)
    if "torch" in sys.modules and isinstance(target, sys.modules["torch"].Tensor):
        target.data = value.to(target.device)
    elif isinstance(target, np.random.Generator):
        target.bit_generator.state = value.bit_generator.state
    elif isinstance(target, random.Random):
        target.setstate(value.getstate())
    elif isinstance(target, dict):
        target.clear()
        target.update(value)
    elif isinstance(target, list | deque):
        target.clear()
        target.extend(value)
    else:
        return False
    return True
