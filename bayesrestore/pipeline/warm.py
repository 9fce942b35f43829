"""Whether the kernels have been compiled before, so that the first run can say why it is slow."""

from pathlib import Path

from bayesrestore.kernels.summaries import add_moments


def is_compiled() -> bool:
    cache = add_moments.stats.cache_path  # type: ignore[attr-defined]
    return cache is not None and any(Path(cache).glob("summaries.add_moments*.nbi"))
