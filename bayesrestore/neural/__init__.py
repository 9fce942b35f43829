"""Everything that needs torch. Importing this package alone does not load it."""

from importlib.util import find_spec

from bayesrestore.errors import RecipeError

INSTALL = "pip install 'bayesrestore[neural]'"


def is_installed(*modules: str) -> bool:
    return all(find_spec(name) is not None for name in ("torch", "safetensors", *modules))


def require_extra(purpose: str, *modules: str) -> None:
    """Call this before importing a module of this package. `purpose` starts the message."""
    if not is_installed(*modules):
        raise RecipeError(f"{purpose} needs the neural extra. Install it with: {INSTALL}")


def require_device(name: str) -> None:
    """`name` is cpu, cuda or cuda:N. CUDA is left unstarted, so the process may still fork."""
    if name == "cpu":
        return
    kind, _, number = name.partition(":")
    if kind != "cuda" or not (name == "cuda" or number.isdecimal()):
        raise RecipeError(f"There is no device {name!r}. Give cpu, cuda or cuda:N.")
    require_extra(f"--device {name}")
    import torch

    count = torch.cuda.device_count()
    if int(number or 0) >= count:
        remedy = "Use --device cpu" + (
            "" if torch.backends.cuda.is_built() else ", or install a CUDA build of torch"
        )
        raise RecipeError(f"--device {name}: torch finds {count or 'no'} CUDA device(s). {remedy}.")
