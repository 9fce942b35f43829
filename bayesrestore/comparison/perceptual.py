"""The columns LPIPS and FID of a comparison, or the reason why they are empty."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from bayesrestore.comparison.table import Row
from bayesrestore.files.image import Image
from bayesrestore.files.restoration import Restoration
from bayesrestore.neural.perceptual import PerceptualScores, Unavailable
from bayesrestore.pipeline.layout import Layout


@dataclass
class PerceptualColumns:
    scores: dict[tuple[str, str], PerceptualScores] = field(default_factory=dict)
    failure: str | None = None

    def measure(self, row: Row, found: Restoration, truth: Image) -> None:
        if self.failure:
            return
        layout, key = Layout.of(truth), (row["case"], row["solver"])
        try:
            if len(layout.planes) > 1:
                raise Unavailable("they need single pictures, not stacks")
            if key not in self.scores:
                self.scores[key] = PerceptualScores()
            restored = found.restored.reshape(truth.values.shape)
            pair = (layout.plane(each, layout.planes[0]) for each in (restored, truth.values))
            row["lpips"] = self.scores[key].add(*(each / _white(truth) for each in pair))
        except Unavailable as reason:
            self.failure = str(reason)

    def complete(self, rows: Sequence[Row]) -> None:
        """FID belongs to a set of images, so it goes in the rows of means."""
        for row in rows:
            scores = self.scores.get((row["case"], row["solver"]))
            if self.failure:
                note = f"LPIPS and FID are not available: {self.failure}."
                row |= {"lpips": "n/a", "fid": "n/a", "note": note}
            elif scores and row["input"] == "mean":
                row["fid"] = scores.fid()


def _white(truth: Image) -> float:
    top = float(np.nanmax(truth.values))
    return next((white for white in (1.0, 255.0) if top <= white), top)
