"""A place for compiled kernels and the list of fonts, where the home folder is read-only."""

import os
import stat
from contextlib import suppress
from pathlib import Path


def provide_cache() -> None:
    """Without one, every run in a container or on a cluster node would compile again."""
    usual = Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"))  # noqa: PTH111
    if os.name != "posix" or _can_be_made(usual):
        return
    import tempfile

    with suppress(OSError):
        spare = Path(tempfile.gettempdir(), f"bayesrestore-cache-{os.getuid()}")
        spare.mkdir(mode=0o700, exist_ok=True)
        found = spare.lstat()
        # The cache holds code, so nobody else may have been able to write to it.
        if stat.S_ISDIR(found.st_mode) and found.st_uid == os.getuid() and not found.st_mode & 0o77:
            os.environ["XDG_CACHE_HOME"] = str(spare)


def _can_be_made(folder: Path) -> bool:
    nearest = next(filter(os.path.exists, (folder, *folder.parents)), None)
    return nearest is not None and nearest.is_dir() and os.access(nearest, os.W_OK | os.X_OK)
