"""Run one case's solvers on one input."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import msgspec
import numpy as np

from bayesrestore.batch.companions import Matcher
from bayesrestore.batch.job import read_source
from bayesrestore.batch.sources import Source
from bayesrestore.comparison.plan import Case
from bayesrestore.comparison.spread import CrewFor, resources_for
from bayesrestore.errors import RecipeError
from bayesrestore.files.image import Image
from bayesrestore.files.restoration import Restoration
from bayesrestore.inference.driver import stream
from bayesrestore.pipeline.restore import load_file, restore_image
from bayesrestore.pipeline.simulate import SIMULATION_PHASE, simulate
from bayesrestore.recipe.build import build_recipe, override, revise
from bayesrestore.recipe.comparison import Degradation
from bayesrestore.recipe.keys import settings_of
from bayesrestore.recipe.schema import Recipe

TRUTH, NOISE_MAP = "the clean input", "the simulated noise levels"
REHEARSAL = {"solver.iterations": None, "solver.max_iterations": 2, "solver.burn_in": 2}


@dataclass
class Trial:
    """One observation, which every solver gets."""

    source: Source
    image: Image
    stated: dict[str, Any] = field(default_factory=dict)  # what a simulation knows
    simulated: dict[str, Image] = field(default_factory=dict)
    weights: dict[bytes, Any] = field(default_factory=dict)  # estimated, by model

    @classmethod
    def of(cls, case: Case, source: Source) -> "Trial":
        recipe = Matcher(case.recipe).recipe_for(source)
        trial = cls(source, read_source(source, recipe))
        if recipe.simulate != Degradation():
            trial._degrade(recipe)
        return trial

    def load(self, name: str) -> Image:
        return self.simulated[name] if name in self.simulated else load_file(name)

    def run(
        self,
        recipe: Recipe,
        jobs: int,
        progress: Callable[[str, float], None],
        crew_for: CrewFor | None = None,
    ) -> Restoration:
        """A rehearsal settles every `auto` and compiles, so that the time is the solver's own."""
        recipe = revise(Matcher(recipe).recipe_for(self.source), self.stated)
        model = msgspec.json.encode(msgspec.structs.replace(recipe, solver=None))
        recipe = revise(recipe, {"prior.weight": self.weights.get(model, recipe.prior.weight)})
        resources = resources_for(self.image, self.source, crew_for)
        restore = partial(restore_image, self.image, load=self.load, jobs=jobs, resources=resources)
        rehearsed = restore(revise(recipe, REHEARSAL))
        self.weights[model] = rehearsed.recipe.prior.weight
        settled = msgspec.structs.replace(rehearsed.recipe, solver=recipe.solver)
        began = time.process_time()
        found = restore(settled, progress=progress)
        found.report["cpu_seconds"] = time.process_time() - began
        return found

    def _degrade(self, recipe: Recipe) -> None:
        amounts = recipe.simulate
        if amounts.noise_levels:
            sds, shares = np.array(amounts.noise_levels).T
            rng = stream(recipe.seed, SIMULATION_PHASE, 1)
            levels = rng.choice(sds, self.image.values.shape, p=shares / shares.sum())
            self.simulated[NOISE_MAP] = replace(self.image, values=levels, stored_type=None)
            recipe = build_recipe(override(settings_of(recipe), {"noise.sigma": NOISE_MAP}))
        made = simulate(
            self.image,
            recipe,
            bsnr=amounts.bsnr,
            peak=amounts.peak,
            missing=amounts.missing,
            load=self.load,
        )
        self.image, self.simulated[TRUTH] = made.observed, made.truth
        noise = {k: v for k, v in settings_of(made.recipe).items() if k.startswith("noise.")}
        self.stated = noise | {"truth": TRUTH}


def check_degradation(recipe: Recipe) -> None:
    amounts = recipe.simulate
    if amounts == Degradation():
        return
    gaussian = [amounts.bsnr is not None, bool(amounts.noise_levels), recipe.noise.sigma != "auto"]
    if recipe.task == "poisson" and any(gaussian):
        raise RecipeError("the task poisson simulates its noise from simulate.peak alone.")
    if recipe.task != "poisson" and amounts.peak:
        raise RecipeError("simulate.peak makes photon noise. Set `task: poisson`.")
    if sum(gaussian) > 1:
        raise RecipeError("give only one of simulate.bsnr, simulate.noise_levels and the sigma.")
    if recipe.truth:
        raise RecipeError("with `simulate`, the input is the truth. Drop one of the two keys.")
    if amounts.noise_levels and not math.isclose(
        sum(share for _, share in amounts.noise_levels), 1, abs_tol=0.02
    ):
        raise RecipeError("the shares in simulate.noise_levels must sum to 1.")
