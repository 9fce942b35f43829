"""A batch: one recipe over many inputs."""

from collections.abc import Callable, Generator, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from bayesrestore.batch.companions import Matcher
from bayesrestore.batch.executor import Executor, JobProgress
from bayesrestore.batch.job import RECIPE_NAME, Job
from bayesrestore.batch.outcome import Outcome
from bayesrestore.batch.sources import Source
from bayesrestore.errors import InputError
from bayesrestore.files.restoration import Restoration
from bayesrestore.recipe.build import revise
from bayesrestore.recipe.keys import settings_of
from bayesrestore.recipe.load import load_settings
from bayesrestore.recipe.schema import Recipe

# What a series must have in common to be comparable. Saturation belongs to each file.
_SHARED_KEYS = (
    *("noise.sigma", "noise.gain", "noise.offset", "noise.read_noise"),
    *("psf", "prior.name", "prior.weight"),
)


@dataclass(frozen=True)
class Batch:
    recipe: Recipe
    sources: Sequence[Source]
    output: Path
    restore: Callable[..., Restoration]
    overwrite: bool = False
    share_parameters: bool = False

    def run(
        self, execute: Executor, progress: JobProgress
    ) -> Generator[tuple[int, Outcome], None, None]:
        """Yield each source's index and outcome as it finishes."""
        recipe, waiting = self.recipe, list(range(len(self.sources)))
        while self.share_parameters and waiting:
            [(index, outcome)] = self._run_some(recipe, [waiting.pop(0)], execute, progress)
            yield index, outcome
            if outcome.folder:
                recipe = _with_estimates(recipe, outcome.folder / RECIPE_NAME)
                break
        yield from self._run_some(recipe, waiting, execute, progress)

    def _run_some(
        self, recipe: Recipe, indices: list[int], execute: Executor, progress: JobProgress
    ) -> Iterator[tuple[int, Outcome]]:
        matcher, jobs = Matcher(recipe), {}
        for index in indices:
            source = self.sources[index]
            try:
                if source.problem:
                    raise InputError(source.problem)
                own = matcher.recipe_for(source)
                jobs[index] = Job(source, own, self.output, self.restore, self.overwrite)
            except (InputError, OSError) as error:
                yield index, Outcome.failure(source.label, error)
        yield from execute(jobs, progress)


def _with_estimates(recipe: Recipe, resolved_file: Path) -> Recipe:
    # Read from the file, so that a restarted batch, which skips its first input, gets the same.
    asked, resolved = settings_of(recipe), load_settings(resolved_file)
    # "auto" also ends the name of a PSF whose width is estimated.
    automatic = [name for name in _SHARED_KEYS if str(asked.get(name)).endswith("auto")]
    automatic += ["psf_error"] * ("psf" in automatic)
    return revise(recipe, {name: resolved[name] for name in automatic if name in resolved})
