"""Chains saved between blocks, so that an interrupted run ends exactly as it would have."""

import dataclasses
import json
import time
import zipfile
from pathlib import Path
from typing import Any

import numpy as np

from bayesrestore.inference.chains import Chain, Chains
from bayesrestore.inference.summaries import Histograms, Moments, Trace
from bayesrestore.solvers.base import Sampler

FORMAT_VERSION = 1
SECONDS_BETWEEN_SAVES = 10.0


class Checkpoint:
    """One .npz file: arrays by number, and a JSON tree that refers to them. No pickle."""

    def __init__(self, path: Path, interval: float = SECONDS_BETWEEN_SAVES) -> None:
        self.path, self.interval = path, interval
        self._saved_at = time.monotonic()

    def save_if_due(self, chains: Chains, sampler: Sampler[Any]) -> None:
        if time.monotonic() - self._saved_at >= self.interval:
            save_tree(self.path, {"tuning": sampler.tuning, "chains": chains})
            self._saved_at = time.monotonic()

    def load(self, sampler: Sampler[Any], state_type: type) -> Chains | None:
        """Also sets the sampler's tuning. None where there is nothing to resume."""
        saved = load_tree(self.path, [state_type, Chains, Chain, Trace, Moments, Histograms])
        if saved is None:
            return None
        sampler.freeze(saved["tuning"])
        return saved["chains"]


def save_tree(path: Path, tree: Any) -> None:
    """Write nested dataclasses, tuples, lists, dicts, arrays and generators, all or nothing."""
    arrays: dict[str, Any] = {}

    def stored(array: Any) -> str:
        arrays[str(len(arrays))] = np.asarray(array)
        return str(len(arrays) - 1)

    def encode(node: Any) -> Any:
        match node:
            case np.ndarray() | np.generic():
                return {"array": stored(node)}
            case np.random.Generator():
                return {"generator": encode(node.bit_generator.state)}
            case Trace():  # one array, not thousands of rows
                return {
                    "trace": stored(node.rows),
                    "at": [node.capacity, node.spacing, node.offered],
                }
            case dict():
                return {"dict": {key: encode(value) for key, value in node.items()}}
            case tuple() if hasattr(node, "_asdict"):
                return {"type": type(node).__name__, "fields": encode(node._asdict())}
            case list() | tuple():
                return [encode(item) for item in node]
            case _ if dataclasses.is_dataclass(node):
                fields = {f.name: getattr(node, f.name) for f in dataclasses.fields(node)}
                return {"type": type(node).__name__, "fields": encode(fields)}
        return node

    text = json.dumps({"version": FORMAT_VERSION, "tree": encode(tree)})
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_suffix(".partial")
    with partial.open("wb") as file:
        np.savez(file, index=np.frombuffer(text.encode(), np.uint8), **arrays)
    partial.replace(path)


def load_tree(path: Path, types: list[type]) -> Any:
    """The inverse of `save_tree`, building only `types`. None if the file cannot be used."""
    by_name = {kind.__name__: kind for kind in types}

    def decode(node: Any) -> Any:
        match node:
            case {"array": key}:
                return arrays[key][()]
            case {"generator": state}:
                bits = np.random.SFC64()
                bits.state = decode(state)
                return np.random.Generator(bits)
            case {"trace": key, "at": [capacity, spacing, offered]}:
                return Trace(capacity, list(arrays[key]), spacing, offered)
            case {"dict": items}:
                return {key: decode(value) for key, value in items.items()}
            case {"type": name, "fields": fields}:
                return by_name[name](**decode(fields))
            case list():
                return [decode(item) for item in node]
        return node

    try:
        with np.load(path) as arrays:
            index = json.loads(arrays["index"].tobytes())
            return decode(index["tree"]) if index["version"] == FORMAT_VERSION else None
    except (OSError, EOFError, ValueError, KeyError, zipfile.BadZipFile):
        return None  # the run starts again, and reaches the same result
