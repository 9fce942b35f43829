"""Settings that may be numbers or maps, for each channel: read them, and record what was used."""

from collections import defaultdict
from functools import cache
from typing import Any

import numpy as np

from bayesrestore.arrays import Array
from bayesrestore.pipeline.layout import Layout
from bayesrestore.pipeline.observation import Loader


class Settings:
    def __init__(self, layout: Layout, load: Loader) -> None:
        self.layout, self.load = layout, cache(load)
        self.used: dict[str, list[Any]] = defaultdict(list)  # by key: each plane's colours in turn

    def map(self, setting: Any, number: int, option: str) -> Array:
        """A recipe's value for plane `number`."""
        return self.joined(self.layout.pick(setting, number, option), number, option)

    def joined(self, settings: list[Any], number: int, option: str) -> Array:
        """Numbers and files, one for each colour of plane `number`, as one array."""
        layout, layers = self.layout, []
        for colour, each in enumerate(settings):
            if isinstance(each, str):
                whole = layout.align(self.load(each), f"{option.lstrip('-')} map")
                layer = layout.plane(whole, layout.planes[number])[colour]
                layers.append(layer.astype(np.result_type(layer, np.float32), copy=False))
            else:
                layers.append(np.full((1,) * len(layout.space), float(each)))
        return layers[0][None] if len(layers) == 1 else np.stack(np.broadcast_arrays(*layers))

    @property
    def resolved(self) -> dict[str, Any]:
        return {key: self.layout.shortest(values) for key, values in self.used.items()}
