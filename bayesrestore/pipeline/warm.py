"""Whether the kernels have been compiled before, so that a slow run can say why it is slow."""

from pathlib import Path

from bayesrestore.kernels.summaries import add_moments


def compilation_note() -> str | None:
    cache = add_moments.stats.cache_path  # type: ignore[attr-defined]
    if cache is None:
        return "Compiling the numerical code. To keep it, set NUMBA_CACHE_DIR to a writable folder."
    if not any(Path(cache).glob("summaries.add_moments*.nbi")):
        return "Compiling the numerical code. Only the first run waits for this."
    return None
