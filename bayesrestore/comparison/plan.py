"""From one recipe to the recipes of all its cases and solvers, checked before anything runs.

Later settings override earlier ones: the recipe, the case, the solver's row, the command line.
"""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from bayesrestore.errors import RecipeError, unknown_name
from bayesrestore.pipeline.check import check_recipe
from bayesrestore.pipeline.method import with_method
from bayesrestore.recipe.build import build_recipe, override
from bayesrestore.recipe.schema import Recipe
from bayesrestore.solvers.catalogue import find_solver

Settings = Mapping[str, Any]
MOST_RUNS = 1000


class Contender(NamedTuple):
    label: str
    recipe: Recipe


class Case(NamedTuple):
    label: str
    recipe: Recipe  # the problem, with its `simulate` keys
    contenders: list[Contender]


def plan_comparison(
    base: Settings, changes: Settings, solvers: Sequence[str] = (), cases: Sequence[str] = ()
) -> list[Case]:
    """`solvers` and `cases` choose among the recipe's. A solver need not be listed there."""
    whole = override(base, changes)
    rows = _rows(whole.get("solvers") or [], solvers, whole.get("solver.name"))
    variants = _cases(whole.get("cases") or [{}], cases)
    if len(rows) * len(variants) > MOST_RUNS:
        raise RecipeError(f"a comparison holds at most {MOST_RUNS} runs. Split the recipe.")
    base, changes = (_without(each, "cases", "solvers") for each in (base, changes))
    # Those that can take any prior get the one that the others need, so that rows are comparable.
    needs_tv = any(_default_prior(row) == "tv" for row in rows)

    planned = []
    for variant in variants:
        problem = override(base, _without(variant, "label"))
        contenders = []
        for row in rows:
            own = _without(row, "label")
            settings = override(override(problem, own), _without(changes, "solver.name"))
            own_prior = _default_prior(row)
            takes_denoiser = own_prior == "denoiser" or row["solver.name"] == "auto"
            if not takes_denoiser:
                settings = _without(settings, "denoiser.")
            if not takes_denoiser and own_prior != "implicit":
                settings = _without(settings, "device")
            if own_prior in ("denoiser", "implicit") and "prior.name" not in own:
                settings["prior.name"] = own_prior
                if (changes.get("prior.name") or problem.get("prior.name")) != own_prior:
                    settings["prior.weight"] = own.get("prior.weight", "auto")
                    settings = _without(settings, "prior.plus")
            if needs_tv and settings.get("prior.name", "auto") == "auto":
                settings["prior.name"] = "tv"
            recipe = _checked(_without(settings, "simulate."), may_swap="prior.name" not in own)
            contenders.append(Contender(_label(row, "solver.name"), recipe))
        label = _label(variant) if variant else ""
        planned.append(Case(label, build_recipe(override(problem, changes)), contenders))
    return planned


def _rows(listed: list[Settings], wanted: Sequence[str], single: str | None) -> list[Settings]:
    rows = [{"solver.name": single or "auto"} | dict(row) for row in listed]
    if not wanted:
        if not rows:
            raise RecipeError("name the solvers to compare, as in --solvers salsa,sgs,kinetic.")
        return list(rows)
    chosen: list[Settings] = []
    for name in dict.fromkeys(name.lower() for name in wanted):
        named = [r for r in rows if name in (r["solver.name"], str(r.get("label")).lower())]
        chosen += named or [{"solver.name": name}]
    return chosen


def _cases(listed: list[Settings], wanted: Sequence[str]) -> list[Settings]:
    """A name chooses the cases whose label is that, or begins with that word."""

    def names(variant: Settings) -> set[str]:
        label = _label(variant).lower()
        return {label, label.partition(" ")[0]}

    known = set().union(*map(names, listed)) - {""}
    for name in wanted:
        if name.lower() not in known:
            raise unknown_name("case", name, known)
    chosen = {name.lower() for name in wanted}
    return [variant for variant in listed if not chosen or names(variant) & chosen]


def _checked(settings: Settings, *, may_swap: bool) -> Recipe:
    """A solver that is tied to a prior of its own, such as `wiener`, gets that one."""
    recipe = build_recipe(settings)
    try:
        check_recipe(recipe)
    except RecipeError:
        if not may_swap or _default_prior(settings) == recipe.prior.name:
            raise
        check_recipe(build_recipe({**settings, "solver.name": "auto"}))  # the prior itself is sound
        kept = {"prior.nonnegative": recipe.prior.nonnegative}
        recipe = build_recipe(_without(settings, "prior.") | kept)
        check_recipe(recipe)
    return with_method(recipe)


def _default_prior(row: Settings) -> str | None:
    name = row["solver.name"]
    return None if name == "auto" else find_solver(name).default_prior


def _label(variant: Settings, main: str = "") -> str:
    if "label" in variant:
        return str(variant["label"])
    words = [
        f"{key.removesuffix('.name').rpartition('.')[2]}={str(value).removesuffix('.0')}"
        for key, value in variant.items()
        if key != main
    ]
    return " ".join([variant[main], *words] if main else words)


def _without(settings: Settings, *names: str) -> dict[str, Any]:
    """A name that ends in a dot stands for a section."""
    sections = tuple(name for name in names if name.endswith("."))
    return {k: v for k, v in settings.items() if k not in names and not k.startswith(sections)}
