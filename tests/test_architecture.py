"""Imports run one way, as docs/architecture.md says."""

import ast
from pathlib import Path

import bayesrestore

PACKAGE = Path(bayesrestore.__file__).parent
# Each may import its own layer and those below it.
LAYERS = [
    {"__main__", "__init__"},
    {"cli"},
    {"api", "comparison", "training"},
    {"batch"},
    {"applications"},
    {"pipeline"},
    {"files"},
    {"inference"},
    {"solvers"},
    {"model", "denoisers", "neural"},
    {"kernels", "recipe"},
    {"optics"},
    {"calibration"},
    {"cluster", "cores", "paging", "plugins", "resources"},
    {"arrays", "errors", "__version__"},
]
DEPTH = {name: depth for depth, layer in enumerate(LAYERS) for name in layer}


def imports():
    for file in PACKAGE.rglob("*.py"):
        owner = file.relative_to(PACKAGE).parts[0].removesuffix(".py")
        for node in ast.walk(ast.parse(file.read_text("utf-8"))):
            if isinstance(node, ast.Import):
                yield from ((file, owner, alias.name.split(".")) for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                yield from ((file, owner, [*node.module.split("."), a.name]) for a in node.names)


def test_imports_run_one_way():
    upward = [
        (file, ".".join(name))
        for file, owner, name in imports()
        if name[0] == "bayesrestore" and DEPTH[name[1]] < DEPTH[owner]
    ]
    assert not upward


def test_only_the_neural_package_imports_torch():
    heavy = {"torch", "diffusers", "zuko", "torchmetrics"}
    assert {owner for _, owner, name in imports() if name[0] in heavy} == {"neural"}
