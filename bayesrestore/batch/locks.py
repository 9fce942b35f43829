"""Locks that the operating system releases when their owner dies, however it dies."""

import os
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_POLL_SECONDS = 0.05


@contextmanager
def locked(path: Path, *, wait: bool) -> Iterator[bool]:
    """Gives whether the caller may go on. The lock file is made and removed here."""
    while (descriptor := _acquire(path, unlockable_is_free=wait)) is None:
        if not wait:
            yield False
            return
        time.sleep(_POLL_SECONDS)
    try:
        yield True
    finally:
        with suppress(OSError):
            path.unlink()
        os.close(descriptor)


def _acquire(path: Path, unlockable_is_free: bool) -> int | None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        descriptor = os.open(path, os.O_RDWR | os.O_CREAT, 0o666)
    except (FileNotFoundError, FileExistsError):
        folder = path.parent
        if folder.is_file() or folder.is_symlink() or not folder.absolute().parent.exists():
            raise
        return None  # another run has just tidied the empty folder away
    try:
        _lock(descriptor)
        # The last owner may have removed the file between our opening and our locking it.
        if os.path.samestat(os.fstat(descriptor), path.stat()):
            return descriptor
    except (BlockingIOError, PermissionError, FileNotFoundError):
        pass  # held by another process, or just released
    except OSError:  # some network file systems have no locks
        if unlockable_is_free:
            return descriptor
    os.close(descriptor)
    return None


if sys.platform == "win32":
    import msvcrt

    def _lock(descriptor: int) -> None:
        msvcrt.locking(descriptor, msvcrt.LK_NBLCK, 1)

else:
    import fcntl

    def _lock(descriptor: int) -> None:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
