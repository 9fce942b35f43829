"""Chains saved between blocks, so that an interrupted run ends exactly as it would have."""

import dataclasses
import json
import time
import zipfile
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from bayesrestore.arrays import is_tensor, namespace, to_host
from bayesrestore.inference.chains import Chain, Chains
from bayesrestore.inference.summaries import Histograms, Moments, Trace
from bayesrestore.solvers.base import Sampler

FORMAT_VERSION = 2
SECONDS_BETWEEN_SAVES = 10.0
SECONDS_BETWEEN_COPIES = 1.0  # in memory, for an interruption to save
# A finished run's chains are worth keeping if it took this long, and a second for each megabyte.
LEAST_KEPT_SECONDS, KEPT_BYTES_A_SECOND = 2.0, 1e6
KEPT_PREFIX = "kept-"

Packed = dict[str, Any]  # arrays by number, and under `index` a JSON tree that refers to them


class Checkpoint:
    """The file of one run's chains. `ess` is the run's target.

    A file is resumed only under the same `label`. If the run is `extensible`, a second file serves
    a later run to a higher ESS.
    """

    def __init__(
        self,
        path: Path,
        interval: float = SECONDS_BETWEEN_SAVES,
        *,
        label: str = "",
        ess: float | None = None,
        extensible: bool = False,
    ) -> None:
        self.path, self.interval, self.ess, self.extensible = path, interval, ess, extensible
        self.label = label
        self._kept_path = path.with_name(KEPT_PREFIX + path.name)
        self._began = self._saved_at = self._copied_at = time.monotonic()
        self._unsaved: Packed | None = None

    def save_if_due(self, chains: Chains, sampler: Sampler[Any]) -> None:
        now = time.monotonic()
        # Processes that share a chain must save the same step, or not at all.
        if sampler.agree(now - self._saved_at) >= self.interval:
            self._unsaved = None
            _write(self.path, _pack(self._tree(chains, sampler)))
            self._saved_at = self._copied_at = time.monotonic()
        elif now - self._copied_at >= SECONDS_BETWEEN_COPIES and not sampler.is_shared:
            self._unsaved = None  # freed before its successor is made
            self._unsaved, self._copied_at = _pack(self._tree(chains, sampler), copy=True), now

    def rescue(self) -> None:
        """Save the last copy. The chains themselves were stopped in the middle of a step."""
        if self._unsaved is not None:
            with suppress(OSError):
                _write(self.path, self._unsaved)

    def keep(self, chains: Chains, sampler: Sampler[Any]) -> None:
        """Call where a run to any higher ESS would have brought the chains too."""
        seconds = time.monotonic() - self._began
        if self.extensible and self.ess and seconds >= LEAST_KEPT_SECONDS and not sampler.is_shared:
            packed = _pack(self._tree(chains, sampler) | {"seconds": seconds})
            if sum(array.nbytes for array in packed.values()) <= KEPT_BYTES_A_SECOND * seconds:
                _write(self._kept_path, packed)

    def load(self, sampler: Sampler[Any], state_type: type) -> Chains | None:
        """Also sets the sampler's tuning. None where there is nothing to resume."""
        types = [state_type, Chains, Chain, Trace, Moments, Histograms]
        saved = load_tree(self.path, types)
        if saved is None or saved["ess"] != self.ess:
            saved = load_tree(self._kept_path, types)
            saved = saved if saved and self.ess and saved["ess"] < self.ess else None
        if saved and saved["label"] != self.label:
            saved = None
        steps = saved["chains"].steps if saved else -1
        if sampler.agree(steps) != -sampler.agree(-steps) or saved is None:
            return None
        self._began -= saved.get("seconds", self.interval)
        sampler.freeze(saved["tuning"])
        return saved["chains"]

    def _tree(self, chains: Chains, sampler: Sampler[Any]) -> dict[str, Any]:
        return {"label": self.label, "ess": self.ess, "tuning": sampler.tuning, "chains": chains}


def save_tree(path: Path, tree: Any) -> None:
    """Write nested dataclasses, tuples, lists, dicts, arrays and generators, all or nothing."""
    _write(path, _pack(tree))


def _pack(tree: Any, copy: bool | None = None) -> Packed:
    """Tensors stay on their device until they are written."""
    arrays: Packed = {}

    def stored(array: Any) -> str:
        arrays[str(len(arrays))] = namespace(array).asarray(array, copy=copy)
        return str(len(arrays) - 1)

    def encode(node: Any) -> Any:
        match node:
            case _ if isinstance(node, np.ndarray | np.generic) or is_tensor(node):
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
    packed = arrays | {"index": np.frombuffer(text.encode(), np.uint8)}
    arrays.clear()  # `encode` refers to itself, so it would hold them until a garbage collection
    return packed


def _write(path: Path, packed: Packed) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_suffix(".partial")
    with partial.open("wb") as file:
        np.savez(file, **{name: to_host(array) for name, array in packed.items()})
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
