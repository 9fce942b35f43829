"""The learned prior's weights on disk: a versioned npz archive of plain arrays."""

import os
import zipfile
import zlib
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from bayesrestore.errors import RecipeError
from bayesrestore.kernels.experts import Stage
from bayesrestore.model.priors.experts_network import TAPS, Level, Network

BUNDLED = Path(__file__).with_name("experts.npz")
VERSION = 2
MOST_BYTES = 2**23  # unpacked
MOST_LEVELS = 8


class Weights(NamedTuple):
    grey: Network
    colour: Network
    volume: Network


def write_weights(weights: Weights, path: Path) -> None:
    """The file appears whole or not at all."""
    arrays: dict[str, Any] = {"experts_version": np.array(VERSION)}
    for name, network in weights._asdict().items():
        for depth, (stage, banks) in enumerate(network):
            parts = stage._asdict() | {"banks": np.array(banks)}
            arrays |= {f"{name}.{depth}.{key}": part for key, part in parts.items()}
    partial = path.with_name(f".{path.name}.{os.getpid()}.partial")
    try:
        with partial.open("wb") as stream:
            np.savez_compressed(stream, **arrays)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def read_weights(path: Path = BUNDLED) -> Weights:
    remedy = "Make one with `bayesrestore train`, or use --prior experts."
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > MOST_BYTES:
                raise ValueError("it is too large")
        with np.load(path, allow_pickle=False) as arrays:
            if (version := int(arrays["experts_version"])) not in (1, VERSION):
                raise RecipeError(
                    f"{path}: this prior has format {version}, and only 1 to {VERSION} can be "
                    "read. Train it again, or use the bayesrestore that wrote it."
                )
            volume = read_weights().volume if version == 1 else _network(arrays, "volume", 2, 3)
            return Weights(_network(arrays, "grey", 2), _network(arrays, "colour", 4), volume)
    except OSError as error:
        raise RecipeError(f"{path}: cannot read the prior ({error.strerror}). {remedy}") from error
    except (zipfile.BadZipFile, zlib.error, KeyError, TypeError, ValueError, MemoryError) as error:
        raise RecipeError(f"{path}: not a file of trained experts. {remedy}") from error


def _network(arrays: np.lib.npyio.NpzFile, name: str, n_banks: int, axes: int = 2) -> Network:
    levels: list[Level] = []
    while not levels or (f"{name}.{len(levels)}.banks" in arrays and len(levels) < MOST_LEVELS):
        prefix = f"{name}.{len(levels)}."
        stage = Stage(*(np.ascontiguousarray(arrays[prefix + key], "f4") for key in Stage._fields))
        levels.append(Level(stage, tuple(map(int, arrays[prefix + "banks"]))))
        if len(levels[-1].banks) != n_banks or not _is_consistent(*levels[-1], axes):
            raise ValueError(f"the weights of {prefix} do not fit together")
    return tuple(levels)


def _is_consistent(stage: Stage, banks: tuple[int, ...], axes: int) -> bool:
    """The kernel checks no index, so nothing else may reach it."""
    filters, experts, units = sum(banks), len(stage.exponents), len(stage.gains)
    shapes = [(filters, len(TAPS[axes])), (experts, filters), (experts, 5), (experts,)]
    shapes += [(units, experts), (units,), (units,)]
    return bool(
        [part.shape for part in stage] == shapes
        and all(size > 0 and size % 8 == 0 for size in banks)
        and experts % 4 == units % 4 == 0
        and all(np.isfinite(part).all() for part in stage)
        and min(stage.mixing.min(), stage.pooling.min()) >= 0
    )
