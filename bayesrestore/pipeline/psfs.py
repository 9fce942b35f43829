"""The recipe's PSFs as kernels, one for each plane."""

from typing import NamedTuple

import numpy as np

from bayesrestore.arrays import Array
from bayesrestore.errors import RecipeError
from bayesrestore.files.image import Image
from bayesrestore.optics.families import named_psf
from bayesrestore.optics.measured import PreparedPsf, prepare_psf
from bayesrestore.optics.names import is_named_psf
from bayesrestore.pipeline.layout import Layout
from bayesrestore.pipeline.observation import Loader, Remarks
from bayesrestore.recipe.schema import Recipe
from bayesrestore.recipe.section import listed


class Psfs(NamedTuple):
    layout: Layout  # a PSF with a depth makes a stack one volume
    kernels: list[Array | None]  # for each plane, with axes (1 or colour, *space)
    used: Image | None  # for the results
    noises: list[float | None]  # for each plane: see PreparedPsf


def psf_errors(recipe: Recipe) -> list[float]:
    """The standard error of each PSF's size. A file has none."""
    names, errors = listed(recipe.psf), listed(recipe.psf_error) or [0.0]
    if len(errors) not in (1, len(names)):
        raise RecipeError(f"psf_error has {len(errors)} values. Give one, or one for each PSF.")
    return [errors[i % len(errors)] * is_named_psf(name) for i, name in enumerate(names)]


def load_psfs(image: Image, recipe: Recipe, load: Loader, remarks: Remarks) -> Psfs:
    if not recipe.psf:
        layout = Layout.of(image)
        return Psfs(layout, [None] * len(layout.planes), None, [None] * len(layout.planes))
    names = listed(recipe.psf)
    prepared = [each for name in names for each in _read(name, image, recipe, load)]
    remarks.note(*(note for each in prepared for note in each.notes))
    found = [each.kernel for each in prepared]
    if all(np.array_equal(kernel, found[0]) for kernel in found):
        found = found[:1]
    layout = Layout.of(image, volume=any(k.ndim == 3 and len(k) > 1 for k in found))
    stack = _stacked([_with_axes(kernel, len(layout.space)) for kernel in found])
    kernels: list[Array | None] = []
    noises = []
    for number in range(len(layout.planes)):
        chosen = layout.pick(list(range(len(stack))), number, "--psf")
        kernels.append(stack[chosen if len(set(chosen)) > 1 else chosen[:1]])
        noises.append(prepared[chosen[0]].noise)
    several = len(stack) > 1
    used = Image(
        stack if several else stack[0],
        "C" * several + layout.space_axes,
        "psf",
        image.format,
        spacing=image.spacing,
        spacing_unit=image.spacing_unit,
    )
    return Psfs(layout, kernels, used, noises)


def _read(name: str, image: Image, recipe: Recipe, load: Loader) -> list[PreparedPsf]:
    """One kernel, or one for each channel of the file."""
    if is_named_psf(name):
        return [PreparedPsf(named_psf(name), [])]
    psf = load(name)
    channel = max(psf.axes.find("C"), psf.axes.find("S"))
    layers = [psf.values] if channel < 0 else list(np.moveaxis(psf.values, channel, 0))
    if psf.axes.replace("C", "").replace("S", "").endswith("XY"):
        layers = [layer.swapaxes(-1, -2) for layer in layers]
    if "S" in psf.axes and not {"C", "S"} & set(image.axes):
        layers = [np.mean(layers, axis=0)]
    kernels = []
    for layer in layers:
        while layer.ndim > 2 and len(layer) == 1:
            layer = layer[0]
        letters = [c for c in "ZYX"[-layer.ndim :] if c in psf.spacing and c in image.spacing]
        comparable = bool(psf.spacing_unit) and psf.spacing_unit == image.spacing_unit
        prepared = prepare_psf(
            layer,
            psf.name,
            psf_spacing=tuple(psf.spacing[c] for c in letters) if comparable else None,
            image_spacing=tuple(image.spacing[c] for c in letters) if comparable else None,
            remove_pedestal=recipe.remove_pedestal,
        )
        kernels.append(prepared)
    return kernels


def _with_axes(kernel: Array, count: int) -> Array:
    """A flat PSF acts within each plane of a volume; a line sees a PSF's projection."""
    extra = tuple(range(kernel.ndim - count))
    return kernel.sum(axis=extra) if extra else kernel[(None,) * (count - kernel.ndim)]


def _stacked(kernels: list[Array]) -> Array:
    """Pad to one size, keeping each origin at size // 2."""
    size = np.max([kernel.shape for kernel in kernels], axis=0)
    stack = np.zeros((len(kernels), *size))
    for layer, kernel in zip(stack, kernels, strict=True):
        corner = size // 2 - np.array(kernel.shape) // 2
        layer[tuple(map(slice, corner, corner + kernel.shape))] = kernel
    return stack
