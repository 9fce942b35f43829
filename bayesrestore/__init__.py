"""Image restoration with honest error bars."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from bayesrestore.api import restore

__all__ = ["restore"]
__version__ = "0.1.0"


def __getattr__(name: str) -> Any:
    # Imported on first use, so that `bayesrestore --help` loads no numerical library.
    if name == "restore":
        from bayesrestore.api import restore

        return restore
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
