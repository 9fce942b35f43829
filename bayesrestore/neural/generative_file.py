"""A trained VAE or flow as one safetensors file, which holds numbers and no code."""

import math
from importlib import import_module
from pathlib import Path

import safetensors
import safetensors.torch
import torch

from bayesrestore.errors import RecipeError
from bayesrestore.neural.generative import Kind, Network

FORMAT = "bayesrestore-generative"
VERSION = 1  # covers the layers' widths too


def network_type(kind: str) -> type[Network]:
    """`kind` is vae or flow. Only the flow needs its library imported."""
    return getattr(import_module(f"bayesrestore.neural.{kind}"), kind.title())


def to_bytes(network: Network) -> bytes:
    shape = " ".join(map(str, network.shape))
    metadata = {"format": FORMAT, "version": str(VERSION), "kind": network.kind, "shape": shape}
    return safetensors.torch.save(dict(network.state_dict()), metadata)


def load(path: Path, wanted: type[Kind]) -> Kind:
    kind = wanted.kind
    remedy = f"Make one with: bayesrestore train FOLDER --kind {kind}"
    try:
        with safetensors.safe_open(path, "pt") as file:
            _check_header(path, file.metadata() or {}, kind, remedy)
            shape = tuple(map(int, file.metadata()["shape"].split()))
            tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        components, values = tensors["basis"].shape
        if values != math.prod(shape) or min(components, *shape) < 1:
            raise ValueError("its sizes disagree")
        if not all(each.isfinite().all() for each in tensors.values()):
            raise ValueError("it has weights that are not finite")
        with torch.random.fork_rng([]):  # the layers' first weights are random
            network = wanted(shape, components)
        network.load_state_dict(tensors)
    except FileNotFoundError:
        raise RecipeError(f"{path}: no such file. {remedy}") from None
    except (safetensors.SafetensorError, OSError, KeyError, ValueError, RuntimeError) as error:
        cause = str(error).partition("\n")[0][:80]
        raise RecipeError(f"{path} is not a readable {kind} model ({cause}). {remedy}") from None
    return network.requires_grad_(False)


def _check_header(path: Path, metadata: dict[str, str], kind: str, remedy: str) -> None:
    if metadata.get("format") != FORMAT:
        raise RecipeError(f"{path} is not a {kind} trained by bayesrestore. {remedy}")
    if int(metadata["version"]) != VERSION:
        raise RecipeError(
            f"{path} has format version {int(metadata['version'])}, but this bayesrestore reads "
            f"{VERSION}. Upgrade bayesrestore, or train the model again."
        )
    if (its_kind := metadata["kind"][:20]) != kind:
        raise RecipeError(f"{path} holds a {its_kind}, not a {kind}. {remedy}")
