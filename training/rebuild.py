"""Rebuild the bundled weights of the learned prior: `python training/rebuild.py`."""

import argparse
from pathlib import Path

import numpy as np
from corpus import clean_images
from volumes import volume_scene

from bayesrestore.model.priors.experts_file import BUNDLED, read_weights, write_weights
from bayesrestore.training.fit import fit
from bayesrestore.training.start import coloured, untrained

# For each level: filters on the pixels and on the coarse image, experts, and units.
SIZES = (((24, 16), 24, 16), ((24, 16), 40, 24), ((24, 16), 32, 16))
VOLUME_SIZES = (((16, 16), 24, 16), *SIZES[1:])
COLOUR_FILTERS = (8, 8)
VOLUMES, VOLUME_SHAPE = 700, (28, 56, 56)
UPDATES = {"grey": 3200, "colour": 900, "volume": 3000}
WARM_UP = {"grey": 800, "colour": 400, "volume": 500}
SAVE_EVERY = 200


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("networks", nargs="*", default=list(UPDATES), help="the others are kept")
    parser.add_argument("-o", "--output", type=Path, default=BUNDLED)
    parser.add_argument("--root", type=Path, default=Path("/"), help="of Debian's packages")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    pictures, *streams = np.random.default_rng(options.seed).spawn(1 + len(UPDATES))
    weights = read_weights()
    images = clean_images(pictures, options.root) if options.networks != ["volume"] else []
    for name, rng in zip(UPDATES, streams, strict=True):
        if name not in options.networks:
            continue
        if name == "grey":
            start, examples = untrained(rng, *SIZES), images
        elif name == "colour":
            start = coloured(weights.grey, COLOUR_FILTERS, np.random.default_rng(options.seed))
            examples = [image for image in images if len(image) == 3]
        else:
            start = untrained(rng, *VOLUME_SIZES, axes=3)
            scenes = (volume_scene(VOLUME_SHAPE, rng) for _ in range(VOLUMES))
            examples = [np.sqrt(scene, dtype=np.float32)[None] for scene in scenes]
        updates = fit(start, examples, UPDATES[name], rng, WARM_UP[name])
        for done, (network, step, temperature) in enumerate(updates, 1):
            if done % SAVE_EVERY == 0 or done == UPDATES[name]:
                weights = weights._replace(**{name: network})
                write_weights(weights, options.output)
                print(f"{name} {done}: step {step:.2f}, temperature {temperature:.2f}", flush=True)


if __name__ == "__main__":
    main()
