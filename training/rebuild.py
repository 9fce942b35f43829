"""Rebuild the bundled weights of the learned prior: `python training/rebuild.py`."""

import argparse
from pathlib import Path

import numpy as np
from corpus import clean_images

from bayesrestore.arrays import Array
from bayesrestore.model.priors.experts_file import BUNDLED, Weights, write_weights
from bayesrestore.model.priors.experts_network import Network
from bayesrestore.training.fit import fit
from bayesrestore.training.start import coloured, untrained

# For each level: filters on the pixels and on the coarse image, experts, and units.
SIZES = (((24, 16), 24, 16), ((24, 16), 40, 24), ((24, 16), 32, 16))
COLOUR_FILTERS = (8, 8)
UPDATES = {"grey": 3200, "colour": 900}
WARM_UP = {"grey": 800, "colour": 400}
SAVE_EVERY = 200


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("-o", "--output", type=Path, default=BUNDLED)
    parser.add_argument("--root", type=Path, default=Path("/"), help="of Debian's packages")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    streams = np.random.default_rng(options.seed).spawn(3)
    images = clean_images(streams[0], options.root)

    def stand_in(grey: Network) -> Network:
        return coloured(grey, COLOUR_FILTERS, np.random.default_rng(options.seed))

    def train(name: str, start: Weights, images: list[Array], rng: np.random.Generator) -> Weights:
        updates = fit(getattr(start, name), images, UPDATES[name], rng, WARM_UP[name])
        for done, (network, step, temperature) in enumerate(updates, 1):
            if done % SAVE_EVERY == 0 or done == UPDATES[name]:
                weights = start._replace(**{name: network})
                write_weights(weights, options.output)
                print(f"{name} {done}: step {step:.2f}, temperature {temperature:.2f}", flush=True)
        return weights

    grey = untrained(streams[1], *SIZES)
    grey = train("grey", Weights(grey, stand_in(grey)), images, streams[1]).grey
    rgb = [image for image in images if len(image) == 3]
    train("colour", Weights(grey, stand_in(grey)), rgb, streams[2])


if __name__ == "__main__":
    main()
