"""Every option, declared once.

An option that is not a field of `request.RunOptions` is the short name of a recipe key. Its value stays
text here, and the schema reads and checks it.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import click

from bayesrestore.errors import RecipeError

IMAGE_TASKS = ("deblur", "inpaint", "denoise", "poisson")


class Option(NamedTuple):
    group: str  # a command lists the groups that it takes
    flags: str
    metavar: str | None  # None makes a flag
    help: str
    type: Any = None
    multiple: bool = False


FILE = click.Path(readable=False)  # text, with file names as its shell completion
MAPS = click.Choice(["restored", "lower", "upper", "std"])

# One line an option.
# ruff: noqa: E501
# fmt: off
OPTIONS = (
    Option("blur", "--psf", "PSF", "The blur: an image of a bead or star, or gaussian:SD, box:N, disk:R, motion:LENGTH,DEGREES, airy:FWHM or moffat:FWHM,BETA, all in pixels. FAMILY:auto, as in motion:auto, estimates the size. Repeat it for each channel.", FILE, multiple=True),
    Option("blur", "--remove-pedestal", None, "Take a flat background out of a measured PSF even where it is not obvious."),
    Option("model", "--mask", "FILE", "An image in which nonzero (white) marks the missing pixels.", FILE),
    Option("model", "--keep", "FILE", "An image in which nonzero (white) marks the good pixels.", FILE),
    Option("model", "--background", "VALUE|FILE", "Known light that is not part of the scene, in the input's units. [default: 0]", FILE, multiple=True),
    Option("model", "--boundary", "open|periodic", "Whether the scene goes on beyond the frame, or wraps around. [default: open]"),
    Option("gaussian", "--sigma", "SD|FILE|auto", "Standard deviation of the noise, in the input's units. Repeat it for each channel. [default: auto]", FILE, multiple=True),
    Option("gaussian", "--variance", "FILE", "A map of the noise variance, in place of --sigma.", FILE),
    Option("gaussian", "--inverse-variance", "FILE", "A weight map, 1 / variance. Zero means missing.", FILE),
    Option("camera", "--gain", "VALUE|FILE|auto", "Stored value = gain x photons + offset + read noise. The gain is in input units (ADU) for each photon: the inverse of a data sheet's e-/ADU. [default: auto]", FILE, multiple=True),
    Option("camera", "--offset", "VALUE|FILE|auto", "The stored value of a dark frame. [default: auto]", FILE, multiple=True),
    Option("camera", "--read-noise", "SD|FILE|auto", "Standard deviation of a dark frame, in the input's units, not electrons. [default: auto]", FILE, multiple=True),
    Option("camera", "--exposure", "VALUE|FILE", "Each pixel's relative sensitivity: an exposure map or a flat field. [default: 1]", FILE, multiple=True),
    Option("photo", "--transfer", "auto|srgb|linear|GAMMA", "The curve from light to stored values. The blur is undone in linear light, and the maps come back as stored. [default: srgb for a blurred JPEG, else linear]"),
    Option("part", "--crop", "X,Y,WIDTH,HEIGHT", "Restore only this part, to try settings. One number is a square in the middle, and X,Y,Z,WIDTH,HEIGHT,DEPTH a box. Masks, maps and apertures still refer to the whole image."),
    Option("noise", "--saturation", "VALUE|auto|none", "Pixels at this value or above count as 'at least this bright'. [default: auto]"),
    Option("method", "--prior", "NAME", "What images are expected to look like: tv, tikhonov, wavelet, experts, ... [default: auto]"),
    Option("method", "--weight", "VALUE|auto", "The prior's strength, for values in the input's units. Higher is smoother. [default: auto]", multiple=True),
    Option("method", "--solver", "NAME", "The sampler or optimiser: kinetic, sgs, spa, pmyula, salsa, ... [default: auto]"),
    Option("method", "--denoiser", "NAME", "The prior of pnp-sgs, pnp-admm and the like: network, experts, tv, wavelet, nlm, a diffusers model's hub name or folder, FILE.pt2 or FILE.py:FUNCTION. [default: auto]", FILE),
    Option("method", "--device", "cpu|cuda", "Where to compute. [default: cpu]"),
    Option("method", "--level", "P", "Probability that a pixel lies between its lower and upper bound. [default: 0.9]"),
    Option("method", "--ess", "N", "Sample until the maps are as accurate as N independent draws make them. Four times N halves their sampling noise. [default: 55; 68 with another prior]"),
    Option("method", "--iterations", "N", "Run a fixed number of steps, in place of --ess."),
    Option("recipe", "--seed", "N", "The same seed gives the same result, whatever --jobs is. [default: 0]"),
    Option("recipe", "--set", "KEY=VALUE", "Set any recipe key, such as solver.chains=4. Repeatable.", multiple=True),
    Option("input", "--axes", "LETTERS", "The input's axes where its file does not say: X, Y, Z, T (time), C (channels) and S (RGB), such as ZCYX."),
    Option("input", "--hdu", "NUMBER|NAME", "The FITS extension to read. [default: the first image]"),
    Option("input", "-r --recursive", None, "Search the folders inside a folder too. Results mirror the tree."),
    Option("output", "-o --output", "DIR", "The output folder, or - to write one image to standard output. [default: restored]", FILE),
    Option("output", "--overwrite", None, "Replace results that came from other settings or inputs."),
    Option("output", "-q --quiet", None, "No progress or notes."),
    Option("results", "--truth", "FILE", "A clean image. Adds PSNR, SSIM, coverage and more to the report.", FILE),
    Option("results", "--samples", "N", "Also save N whole images drawn from the posterior, to put error bars on your own measurements."),
    Option("results", "--regions", "LABELS", "An image of whole numbers, 0 for none. Writes each region's flux and its interval to regions.csv. Never sum lower and upper yourself.", FILE),
    Option("results", "--aperture", "X,Y,R[,R_IN,R_OUT]", "The same for a circle at column X and row Y, counted from 0, less the sky in an annulus. Repeatable.", multiple=True),
    Option("results", "--emit", "MAP", "The map that -o - writes: restored, lower, upper or std. [default: restored]", MAPS),
    Option("results", "--json", None, "Print one report a line on standard output."),
    Option("results", "--no-figure", None, "Do not draw figure.png."),
    Option("batch", "--share-parameters", None, "Estimate the noise and the weight on the first input and use them for all, so that a series stays comparable."),
    Option("batch", "--memory", "SIZE", "The memory to stay within, such as 2G or 500M. Tiles shrink to fit it. [default: all there is]"),
    Option("batch", "-j --jobs", "N", "Cores to use. [default: all]", click.IntRange(min=1)),
)
# fmt: on

HEADINGS = {
    "blur": "What happened to the image",
    "model": "What happened to the image",
    "gaussian": "Noise",
    "camera": "Noise",
    "noise": "Noise",
    "method": "Method",
    "recipe": "Method",
    "input": "Input",
    "photo": "Input",
    "part": "Input",
    "output": "Output",
    "results": "Output",
    "batch": "Many or large inputs",
}


class _HeadedOption(click.Option):
    heading = "Other options"


class HeadedCommand(click.Command):
    """Lists its options under headings, and says which command has an option that it lacks."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        try:
            return super().parse_args(ctx, args)
        except click.NoSuchOption as error:
            siblings = getattr(ctx.find_root().command, "commands", {})
            owners = [
                name
                for name in IMAGE_TASKS
                if name in siblings
                and any(error.option_name in p.opts for p in siblings[name].params)
            ]
            if self.name not in IMAGE_TASKS or not owners:
                raise
            raise RecipeError(
                f"{self.name} has no option {error.option_name}. It belongs to {', '.join(owners)}."
            ) from None

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        sections: dict[str, list[tuple[str, str]]] = {}
        for parameter in self.get_params(ctx):
            if isinstance(parameter, click.Option) and (record := parameter.get_help_record(ctx)):
                heading = getattr(parameter, "heading", _HeadedOption.heading)
                sections.setdefault(heading, []).append(record)
        for heading, records in sections.items():
            with formatter.section(heading):
                formatter.write_dl(records)


def command(*chosen: str | Option) -> Callable[[Callable[..., None]], click.Command]:
    """Make a command. Each argument is a group, one flag from the table, or an option of its own."""

    def decorate(function: Callable[..., None]) -> click.Command:
        made = click.command(cls=HeadedCommand)(function)
        for choice in chosen:
            if isinstance(choice, Option):
                options = [choice]
            else:
                options = [o for o in OPTIONS if choice in (o.group, *o.flags.split())]
            made.params += map(_parameter, options)
        return made

    return decorate


def _parameter(option: Option) -> click.Option:
    parameter = _HeadedOption(
        option.flags.split(),
        is_flag=option.metavar is None or None,
        metavar=option.metavar,
        help=option.help,
        type=option.type,
        multiple=option.multiple,
    )
    parameter.heading = HEADINGS[option.group]
    return parameter
