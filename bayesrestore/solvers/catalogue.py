"""The solvers by name. A new solver is its own file and one name here."""

from importlib import import_module

from bayesrestore.errors import unknown_name
from bayesrestore.solvers.base import Entry

# Each module has ENTRIES, by name, and is imported only when one of them is asked for.
FAMILIES = {
    "kinetic.sampler": ("kinetic",),
    "langevin.entries": ("ula", "mala", "pmyula", "myula", "skrock"),
    "splitting.entries": ("sgs", "spa", "sgs-skrock", "ls-skrock", "ls-myula"),
    "optimisers.entries": ("salsa", "fista", "admm", "pidal", "wiener", "richardson-lucy"),
    "blocks.entries": ("block-spa",),
    "pnp.entries": ("pnp-admm", "dpir", "pnp-ula", "pnp-sgs", "ddrm", "mcg", "score-sde"),
    "fitted.entries": ("dip", "direct"),
    "elsa.entries": ("elsa",),
    "latent.entries": ("jpmap", "vae-sgs", "malaflow"),
}
SOLVERS = {name: module for module, names in FAMILIES.items() for name in names}


def find_solver(name: str) -> Entry:
    if name not in SOLVERS:
        raise unknown_name("solver", name, SOLVERS)
    return import_module(f"bayesrestore.solvers.{SOLVERS[name]}").ENTRIES[name]
