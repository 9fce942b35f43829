"""Whether the kernels have been compiled before, so that a slow run can say why it is slow."""

from pathlib import Path

from bayesrestore.kernels.summaries import locate_quantile


def compilation_note() -> str | None:
    cache = locate_quantile.stats.cache_path  # type: ignore[attr-defined]
    if cache is None:
        return "Compiling the numerical code. To keep it, set NUMBA_CACHE_DIR to a writable folder."
    if not any(Path(cache).glob("summaries.locate_quantile*.nbi")):
        return "Compiling the numerical code. Only the first run waits for this."
    return None
