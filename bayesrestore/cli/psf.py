"""The `psf` commands: make a PSF from the optics, from beads or from stars."""

import math
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from bayesrestore.cli.request import refuse_to_replace
from bayesrestore.errors import InputError, RecipeError

if TYPE_CHECKING:
    from bayesrestore.arrays import Array
    from bayesrestore.files.image import Image

_IMMERSIONS = {"air": 1.0, "water": 1.333, "silicone": 1.406, "glycerol": 1.47, "oil": 1.515}
_IMAGE = click.Path(dir_okay=False, path_type=Path)
_PIXELS = click.IntRange(3, 1025)
Command = Callable[..., None]


class _Number(click.ParamType):
    """A finite number in a plausible range, which catches micrometres typed for nanometres."""

    def __init__(self, name: str, low: float, high: float, words: dict[str, float] | None = None):
        self.name, self._low, self._high, self._words = name, low, high, words or {}

    def convert(
        self, value: Any, param: click.Parameter | None, ctx: click.Context | None
    ) -> float:
        try:
            number = self._words.get(str(value).lower()) or float(value)
        except ValueError:
            number = math.nan
        if not self._low <= number <= self._high:
            unit = " nanometres (1 µm is 1000)" if self.name == "nm" else ""
            words = f", or one of {', '.join(self._words)}" if self._words else ""
            self.fail(
                f"give {self._low:g} to {self._high:g}{unit}{words}, not {value}.", param, ctx
            )
        return number


_WAVELENGTH = _Number("nm", 150, 5000)
_STEP = _Number("nm", 5, 50_000)
_INDEX = _Number("index", 1, 2.5, _IMMERSIONS)


def _writes_a_file(command: Command) -> Command:
    command = click.option("--overwrite", is_flag=True, help="Replace FILE if it exists.")(command)
    return click.option(
        "-o", "--output", required=True, type=_IMAGE, help="The PSF, as .tif, .fits or .npy."
    )(command)


@click.group()
def psf() -> None:
    """Make a PSF from a microscope's optics, from beads or from stars."""


@psf.command()
@click.option("--na", required=True, type=_Number("number", 0.01, 2), help="Numerical aperture.")
@click.option("--wavelength", required=True, type=_WAVELENGTH, help="Of the emitted light.")
@click.option(
    "--immersion",
    type=_INDEX,
    help=f"A refractive index, or {', '.join(_IMMERSIONS)}. [default: air if NA < 1, else oil]",
)
@click.option("--like", type=_IMAGE, help="Take the pixel size and z step from this image.")
@click.option("--pixel-size", type=_STEP, help="In the sample.")
@click.option("--z-step", type=_STEP, help="Between planes. Makes the PSF 3-D.")
@click.option("--confocal", is_flag=True, help="A confocal microscope, in place of wide-field.")
@click.option("--excitation", type=_WAVELENGTH, help="The laser's wavelength. Implies --confocal.")
@click.option("--pinhole", type=_Number("airy", 0, 10), help="Its diameter. [default: 1]")
@click.option("--sample-index", type=_INDEX, help="Of the mounting medium. [default: immersion]")
@click.option("--depth", type=_Number("nm", 0, 200_000), default=0, help="Under the cover glass.")
@click.option("--size", type=_PIXELS, metavar="N", help="Width in pixels. [default: to fit]")
@click.option("--planes", type=_PIXELS, metavar="N", help="Depth in planes. [default: to fit]")
@_writes_a_file
def optics(output: Path, overwrite: bool, **options: Any) -> None:
    """Compute a wide-field or confocal PSF. Lengths are in nanometres.

    \b
    Examples:
      bayesrestore psf optics --na 1.4 --wavelength 520 --like cells.tif -o psf.tif
      bayesrestore psf optics --na 1.2 --immersion water --wavelength 520 \\
          --excitation 488 --pixel-size 60 --z-step 200 -o psf.tif
    """
    _require_free(output, overwrite, options["like"])
    is_confocal = options["confocal"] or options["pinhole"] is not None
    if is_confocal and options["excitation"] is None:
        raise RecipeError("A confocal PSF needs the laser's wavelength: give --excitation.")
    if bool(options["depth"]) and options["sample_index"] is None:
        raise RecipeError("--depth matters only in another medium: give --sample-index too.")
    pixel, z_step = _sampling(options["like"], options["pixel_size"], options["z_step"])
    if options["planes"] and z_step is None:
        raise RecipeError("--planes needs the distance between them: give --z-step.")
    from bayesrestore.optics.microscope import Microscope, microscope_psf

    scope = Microscope(
        numerical_aperture=options["na"],
        emission=options["wavelength"],
        immersion_index=options["immersion"] or _IMMERSIONS["air" if options["na"] < 1 else "oil"],
        sample_index=options["sample_index"],
        depth=options["depth"],
        excitation=options["excitation"],
        pinhole=1.0 if options["pinhole"] is None else options["pinhole"],
    )
    kernel = microscope_psf(scope, pixel, z_step, size=options["size"], planes=options["planes"])
    steps = {"X": pixel, "Y": pixel} | ({"Z": z_step} if z_step else {})
    _save(output, kernel, {axis: step / 1000 for axis, step in steps.items()}, "µm")
    if options["immersion"] is None:
        click.echo(f"Took the immersion index as {scope.immersion_index:g}.", err=True)


def _source_command(name: str, summary: str) -> None:
    @psf.command(
        name,
        help=f"""{summary}

        Isolated, unsaturated sources are cut out, freed of their background, aligned to a
        fraction of a pixel and averaged.

        \b
        Example:
          bayesrestore psf {name} field.tif -o psf.tif
        """,
    )
    @click.argument("source", metavar="IMAGE", type=_IMAGE)
    @click.option("--size", type=_PIXELS, metavar="N", help="Width in pixels. [default: 6 FWHM]")
    @click.option("--channel", type=click.IntRange(1), metavar="N", help="Counted from 1.")
    @click.option(
        "--saturation",
        type=float,
        metavar="LEVEL",
        help="Skip sources that reach it. [default: auto]",
    )
    @click.option("--axes", metavar="ZYX", help="The image's axes, if its file has them wrong.")
    @click.option("--hdu", metavar="N|NAME", help="The FITS extension to read.")
    @_writes_a_file
    def command(source: Path, output: Path, overwrite: bool, **options: Any) -> None:
        _require_free(output, overwrite, source)
        from bayesrestore.calibration.saturation import find_saturation
        from bayesrestore.files.read import read_image
        from bayesrestore.optics.sources import average_sources

        hdu, level = options["hdu"], options["saturation"]
        hdu = int(hdu) if hdu and hdu.isdecimal() else hdu
        image = read_image(source, axes=options["axes"], hdu=hdu)
        values = _one_channel(image, options["channel"])
        if level is None:
            level = find_saturation(values, image.stored_type, image.saturation)
        average = average_sources(values, image.name, size=options["size"], saturation=level)
        skipped = ", ".join(f"{count} {why}" for why, count in average.rejected.items())
        click.echo(
            f"{name.capitalize()} averaged: {len(average.positions)}."
            + (f" Left out: {skipped}." if skipped else ""),
            err=True,
        )
        _save(output, average.kernel, dict(image.spacing), image.spacing_unit)


_source_command("beads", "Measure a PSF on an image or stack of small beads.")
_source_command("stars", "Measure a PSF on the stars of an image.")


def _require_free(output: Path, overwrite: bool, source: Path | None) -> None:
    if output.suffix.lower() not in (".tif", ".tiff", ".fits", ".fit", ".fts", ".npy"):
        raise RecipeError(f"{output}: a PSF needs fractions. End the name in .tif, .fits or .npy.")
    if output.exists() and source and source.exists() and output.samefile(source):
        raise RecipeError(f"{output} is the input. Choose another name for the PSF.")
    refuse_to_replace(output, overwrite)


def _sampling(
    like: Path | None, pixel: float | None, z_step: float | None
) -> tuple[float, float | None]:
    """The pixel size and z step in nanometres: as given, or else as `like` states them."""
    if like is not None:
        from bayesrestore.files.read import read_image

        image = read_image(like)
        stated = image.spacing if image.spacing_unit == "µm" else {}
        if pixel is None:
            if not math.isclose(stated.get("X", math.nan), stated.get("Y", 0), rel_tol=0.01):
                raise InputError(f"{like} states no size of square pixels. Give --pixel-size.")
            pixel = 1000 * stated["X"]
        if (
            z_step is None
            and dict(zip(image.axes, image.values.shape, strict=True)).get("Z", 1) > 1
        ):
            if "Z" not in stated:
                raise InputError(f"{like} states no distance between planes. Give --z-step.")
            z_step = 1000 * stated["Z"]
    if pixel is None:
        raise RecipeError("Give the pixel size in nanometres with --pixel-size, or --like IMAGE.")
    return pixel, z_step


def _one_channel(image: "Image", channel: int | None) -> "Array":
    """The chosen channel, as a plane or as a stack in depth."""
    sizes = dict(zip(image.axes, image.values.shape, strict=True))
    count = sizes.get("C", sizes.get("S", 1))
    if (channel or 1) > count or (channel is None and count > 1):
        raise InputError(f"{image.name}: give --channel as a number from 1 to {count}.")
    values = image.values[
        tuple((channel or 1) - 1 if a in "CS" else slice(None) for a in image.axes)
    ]
    values = values.squeeze()
    if sizes.get("T", 1) > 1 or values.ndim not in (2, 3):
        raise InputError(
            f"{image.name} has the axes {image.axes}, but one image or one z-stack is needed. "
            "Save a single time point, or correct the axes with --axes."
        )
    return values


def _save(output: Path, kernel: "Array", spacing: dict[str, float], unit: str) -> None:
    from bayesrestore.files.image import Image
    from bayesrestore.files.write import write_image
    from bayesrestore.optics.sources import fwhm

    axes = "ZYX"[-kernel.ndim :]
    spacing = {axis: step for axis, step in spacing.items() if axis in axes}
    output.parent.mkdir(parents=True, exist_ok=True)
    write_image(output, Image(kernel.astype("f4"), axes, spacing=spacing, spacing_unit=unit))
    widths = fwhm(kernel)
    message = f"{output}: {' × '.join(map(str, kernel.shape))} pixels ({axes}), FWHM "
    message += " × ".join(f"{width:.2f}" for width in widths) + " pixels"
    if unit and len(spacing) == len(axes):
        lengths = (width * spacing[axis] for width, axis in zip(widths, axes, strict=True))
        message += f" or {' × '.join(f'{length:.3g}' for length in lengths)} {unit}"
    click.echo(f"{message}.", err=True)
