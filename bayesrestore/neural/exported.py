"""A denoiser saved by `torch.export.save`, loaded without unpickling any part of the file."""

import io
import json
import zipfile
from typing import Any

import torch
from torch import Tensor, nn
from torch.export.passes import move_to_device_pass

from bayesrestore.errors import RecipeError
from bayesrestore.neural.denoiser import Network

FREE_SIDE_MULTIPLE = 32  # suits any U-Net of up to five halvings
CONTRACT = "Export forward(images, levels), shaped (n, 1 or 3, rows, columns) and (n,)."


class Exported(nn.Module):
    """A graph names its device in its operations, so `to` alone would not move it."""

    def __init__(self, program: torch.export.ExportedProgram) -> None:
        super().__init__()
        self.program = program
        self.graph = program.module().requires_grad_(False)

    def to(self, device: Any) -> "Exported":  # type: ignore[override]
        self.graph = move_to_device_pass(self.program, device).module().requires_grad_(False)
        return self

    def forward(self, images: Tensor, levels: Tensor) -> Tensor:
        return self.graph(images.contiguous(), levels)


def load_exported(name: str) -> Network:
    try:
        program = torch.export.load(_without_pickles(name))
    except RecipeError:
        raise
    except Exception as error:
        raise RecipeError(
            f"{name} is not a model that torch {torch.__version__} can read "
            f"({type(error).__name__}). Write it again with torch.export.save."
        ) from error
    signature = program.graph_signature
    inputs = [
        node.meta["val"] for node in program.graph.nodes if node.name in signature.user_inputs
    ]
    if [getattr(each, "ndim", None) for each in inputs] != [4, 1]:
        raise RecipeError(f"{name} takes other inputs than a denoiser does. {CONTRACT}")
    # A free size is a symbol.
    batch, channels, rows, columns = (n if isinstance(n, int) else None for n in inputs[0].shape)
    outputs = [
        node.meta["val"] for node in program.graph.nodes if node.name in signature.user_outputs
    ]
    if channels not in (1, 3) or (rows is None) != (columns is None):
        raise RecipeError(f"{name} must fix its channels, and both sides or neither. {CONTRACT}")
    if [each.shape[:2] for each in outputs] != [inputs[0].shape[:2]]:
        raise RecipeError(f"{name} must return one tensor, the denoised images. {CONTRACT}")
    size = (rows, columns) if rows and columns else None
    return Network(Exported(program), (channels,), size, FREE_SIDE_MULTIPLE, batch)


def _without_pickles(name: str) -> io.BytesIO:
    """The archive's graph and raw tensors. Its example inputs are pickled, and not needed."""
    copy = io.BytesIO()
    with zipfile.ZipFile(name) as source, zipfile.ZipFile(copy, "w") as kept:
        for entry in source.namelist():
            content, place = source.read(entry), entry.partition("/")[2]
            if place.startswith("data/sample_inputs/"):
                content = b""
            elif not _is_plain(place, content):
                raise RecipeError(
                    f"{name} holds pickled or compiled parts ({entry}), which are never loaded. "
                    "Export a model whose weights are plain tensors."
                )
            kept.writestr(entry, content)
    copy.seek(0)
    return copy


def _is_plain(place: str, content: bytes) -> bool:
    if place.endswith("_config.json"):
        return not any(each["use_pickle"] for each in json.loads(content)["config"].values())
    folder, _, file = place.rpartition("/")
    if folder in ("data/weights", "data/constants"):
        return file.startswith(("weight_", "tensor_")) and "." not in file
    return folder in ("models", "extra", ".data") or place.startswith(("archive_", "byteorder"))
