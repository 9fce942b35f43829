"""What costs.py times: one base case, with one thing changed at a time, on synthetic inputs."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import yaml
from scipy import ndimage

from bayesrestore import restore
from bayesrestore.applications.epidemic import estimate_reproduction
from bayesrestore.applications.epidemic.synthetic import simulate_epidemic
from bayesrestore.applications.logistic import fit_logistic
from bayesrestore.applications.nonlinear import invert_cube, synthetic
from bayesrestore.arrays import Array, Shape
from bayesrestore.files.image import Image
from bayesrestore.files.write import write_image
from bayesrestore.model.priors.catalogue import PRIORS
from bayesrestore.resources import RECIPES
from bayesrestore.solvers.catalogue import FAMILIES

BASE_SHAPE, SMALL_SHAPE = (256, 256), (64, 64)
SIZES = {
    "64²": SMALL_SHAPE,
    "256²": BASE_SHAPE,
    "251², a prime": (251, 251),
    "1024²": (1024, 1024),
    "256² colour": (256, 256, 3),
    "32×96×96": (32, 96, 96),
}
GENERATIVE = {"jpmap": "vae", "vae-sgs": "vae", "malaflow": "flow"}
REVERSE_LEVELS = 8


class Problem(NamedTuple):
    shape: Shape
    call: Callable[..., Any]  # the Python function, short of its length
    words: list[str]  # the command, likewise


@dataclass(frozen=True)
class Case:
    group: str
    name: str
    make: Callable[[np.random.Generator, Path], Problem]
    lengths: tuple[int, int] = (8, 72)  # a step's cost is the difference of two runs
    chosen: tuple[str, ...] = ("prior.name", "prior.weight")  # by a run, unless stated


def scene(rng: np.random.Generator, shape: Shape) -> Array:
    """Flat patches, slopes and fine texture, from about 20 to 230."""
    broad, fine = (ndimage.gaussian_filter(rng.normal(size=shape), sd) for sd in (6, 1))
    return 125 + 50 * np.sign(broad) + 12 * broad / broad.std() + 4 * fine / fine.std()


def image_of(values: Array) -> Image:
    return Image(values, "YX" if values.ndim == 2 else "YXS" if values.shape[2] == 3 else "ZYX")


def image_problem(
    rng: np.random.Generator,
    folder: Path,
    *,
    task: str = "deblur",
    shape: Shape = BASE_SHAPE,
    blurred: bool | None = None,
    holes: bool | None = None,
    **options: Any,
) -> Problem:
    values, axes = scene(rng, shape), image_of(np.empty(shape)).axes
    if options.get("prior") == "spikes":
        values = 20 + rng.exponential(2000, shape) * (rng.random(shape) < 0.002)
    if task == "deblur" if blurred is None else blurred:
        values = ndimage.gaussian_filter(values, [1.5 * (axis != "S") for axis in axes])
        options["psf"] = "gaussian:1.5,1.5,1.5" if "Z" in axes else "gaussian:1.5"
    values = rng.poisson(values / 5) if task == "poisson" else rng.normal(values, 2)
    values = values.astype(np.float32)
    if task == "inpaint" if holes is None else holes:
        values[rng.random(shape) < 0.4] = np.nan
    if options.get("prior") in GENERATIVE.values():
        options["prior"] = _trained(options["prior"], rng, shape, folder.parent)
    write_image(folder / "y.tif", image_of(values))
    words = [task, str(folder / "y.tif"), *(f"--set={k}={v}" for k, v in options.items())]
    return Problem(shape, partial(restore, values, task, axes=axes, **options), words)


def _trained(kind: str, rng: np.random.Generator, shape: Shape, folder: Path) -> str:
    """Barely trained: a step costs the same."""
    from bayesrestore.training.generative import train_generative

    if not (file := folder / f"{kind}.safetensors").exists():
        images = [image_of(scene(rng, shape)) for _ in range(100)]
        train_generative(kind, images, file, seed=0, steps=5, progress=lambda done: None)
    return f"{kind}:{file}"


def _from_recipe(folder: Path, **recipe: Any) -> list[str]:
    (folder / "recipe.yaml").write_text(yaml.safe_dump(recipe))
    return ["run", str(folder / "recipe.yaml")]


def _nonlinear(rng: np.random.Generator, folder: Path) -> Problem:
    cube, grid = synthetic.simulate_cloud(rng, 32)[0], synthetic.synthetic_grid()
    np.save(folder / "y.npy", cube)
    settings = {"nonlinear.grid": str(RECIPES / "data/cloud_grid.csv"), "noise.sigma": 0.1}
    box = dict.fromkeys(synthetic.NAMES, (0, 1))
    call = partial(invert_cube, cube, lambda at: np.exp(grid.log_lines(at)), box, 0.1)
    words = _from_recipe(folder, task="nonlinear", input="y.npy", axes="CYX", **settings)
    return Problem(cube.shape, call, words)


def _logistic(rng: np.random.Generator, folder: Path) -> Problem:
    features = rng.normal(size=(2000, 30))
    labels = rng.logistic(features[:, :3].sum(axis=1)) > 0
    header = ",".join([*(f"x{i}" for i in range(30)), "label"])
    np.savetxt(folder / "y.csv", np.c_[features, labels], "%g", ",", header=header, comments="")
    words = _from_recipe(folder, task="logistic", input="y.csv")
    return Problem(features.shape, partial(fit_logistic, features, labels), words)


def _epidemic(rng: np.random.Generator, folder: Path) -> Problem:
    cases = simulate_epidemic(rng)[0]
    rows = (f"{np.datetime64('2024-01-01') + day},{count}\n" for day, count in enumerate(cases))
    (folder / "y.csv").write_text("".join(["date,cases\n", *rows]))
    words = _from_recipe(folder, task="epidemic", input="y.csv")
    return Problem(cases.shape, partial(estimate_reproduction, cases), words)


def cases() -> Iterator[Case]:
    """Priors and solvers come from their catalogues, so a new one is timed unasked."""

    def image(group: str, name: str, lengths: tuple[int, int] = (8, 72), **how: Any) -> Case:
        return Case(group, name, partial(image_problem, **how), lengths)

    for task in ("deblur", "inpaint", "denoise", "poisson"):
        yield image("tasks", task, task=task)
    yield image("tasks", "deblur, periodic", boundary="periodic")
    yield image("tasks", "deblur with holes", holes=True)
    yield image("tasks", "poisson with a blur", task="poisson", blurred=True)
    yield Case("tasks", "nonlinear, 10×32×32", _nonlinear)
    yield Case("tasks", "logistic, 2000×30", _logistic, (64, 1024))
    weights = ("epidemic.smoothness", "epidemic.outlier_share")
    yield Case("tasks", "epidemic, 200 days", _epidemic, (64, 1024), weights)

    for prior in ("experts", "tv"):
        for name, shape in SIZES.items():
            lengths = (8, 8 + 8 * max(2**19 // int(np.prod(shape)), 2))
            yield image("sizes", f"{name}, `{prior}`", lengths, shape=shape, prior=prior)

    # The other priors have one family of solvers each, and are timed with those.
    for prior in PRIORS:
        if prior not in ("flat", "denoiser", "implicit", "spikes", *GENERATIVE.values()):
            bounds = {"bounds": [0, 255]} if prior == "box" else {}
            yield image("priors", f"`{prior}`", prior=prior, **bounds)

    for family, names in FAMILIES.items():
        for solver in names:
            how: dict[str, Any] = {"solver": solver}
            if not family.startswith(("pnp", "fitted", "latent")):
                how |= {"kinetic": {"prior": "tv"}, "elsa": {"prior": "spikes"}}.get(solver, {})
                how |= {"task": "poisson", "blurred": True} if solver == "pidal" else {}
                yield image("solvers", f"`{solver}`", (8, 40), **how)
            elif find_spec("torch"):
                how |= {"task": "inpaint", "shape": SMALL_SHAPE}
                if solver in GENERATIVE:
                    how |= {"prior": GENERATIVE[solver], "shape": (32, 32)}
                if is_steered := solver in ("ddrm", "mcg", "score-sde"):
                    how["denoiser.steps"] = REVERSE_LEVELS
                yield image("networks", f"`{solver}`", (4, 8) if is_steered else (8, 24), **how)
