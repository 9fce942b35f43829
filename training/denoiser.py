"""Train the bundled denoiser: `python training/denoiser.py`. It needs the neural extra."""

import argparse
from pathlib import Path

import numpy as np
import torch
from corpus import photographs
from safetensors.torch import save_file
from scenes import dead_leaves
from soap import Soap
from torch.nn import functional
from tqdm import trange

from bayesrestore.neural.bundled import WEIGHTS, bundled_unet
from bayesrestore.neural.denoiser import half_type
from bayesrestore.neural.unet import UNet

PATCH, GREY, COLOUR = 64, 9, 3
RATE, WARM_UP, SAVE_EVERY = 2e-3, 100, 1000
SYNTHETIC_SHARE = 0.3
GRAIN_SHARE, RINGING_SHARE, OVERSHRINK = 0.05, 0.12, 2.0


def patch(images: list[np.ndarray], rng: np.random.Generator, colour: bool) -> np.ndarray:
    """A crop on the scale 0 to 1, turned, mirrored and with its colours and tones changed."""
    image = images[rng.integers(len(images))]
    top, left = (rng.integers(side - PATCH + 1) for side in image.shape[1:])
    crop = image[:, top : top + PATCH, left : left + PATCH] / 255
    crop = np.rot90(crop[:, :, :: rng.choice([1, -1])], rng.integers(4), (1, 2))
    crop = crop.clip(0) ** np.exp(rng.uniform(-0.3, 0.3)) * rng.choice([1, 1, 1, -1])
    if colour:
        return np.broadcast_to(crop, (3, PATCH, PATCH))[rng.permutation(3)]
    return np.tensordot(rng.dirichlet(np.ones(len(crop))), crop, 1)[None]


def artefacts(clean: torch.Tensor, level: torch.Tensor, rng: np.random.Generator) -> torch.Tensor:
    """For a few images, what builds up in a long chain: patches of grain, or ringing at edges."""
    found = torch.zeros_like(clean)
    for number, chance in enumerate(rng.random(len(clean))):
        image = clean[number, :, None]
        if chance < GRAIN_SHARE:
            envelope = functional.interpolate(torch.randn(1, 1, 5, 5), PATCH, mode="bilinear")
            strength = level[number] * np.exp(rng.uniform(np.log(2), np.log(10)))
            grain = strength * (envelope + 0.7).clamp(0, 1) * torch.randn_like(image)
            found[number] = grain[:, 0]
        elif chance < GRAIN_SHARE + RINGING_SHARE:
            kernel = torch.randn(1, 1, 7, 7)
            kernel += kernel.flip(2, 3)
            detail = _detail(functional.conv2d(functional.pad(image, [3] * 4, "reflect"), kernel))
            strength = rng.uniform(0.7, 3) * _detail(image).std() / (detail.std() + 1e-6)
            found[number] = strength * detail[:, 0]
    return found


def _smoothed(images: torch.Tensor, side: int) -> torch.Tensor:
    return functional.avg_pool2d(images, side, 1, side // 2, count_include_pad=False)


def _detail(images: torch.Tensor) -> torch.Tensor:
    return images - _smoothed(images, 3)


def loss(network: UNet, clean: torch.Tensor, rng: np.random.Generator) -> torch.Tensor:
    count = len(clean)
    # Mostly the levels of real data, with a tail up to where a reverse diffusion starts.
    usual, wide = rng.normal(np.log(0.04), 0.8, count), rng.uniform(np.log(0.003), 1, count)
    level = torch.tensor(np.exp(np.where(rng.random(count) < 0.8, usual, wide))).float()
    # Pictures never show a network how to leave artefacts behind, so it lets them grow. It is
    # taught to shrink them as a Gaussian prior of their variance would, and somewhat more.
    sd = level.view(-1, 1, 1, 1)
    extra = artefacts(clean, level, rng)
    kept = (1 - OVERSHRINK / (1 + _smoothed(extra**2, 5) / sd**2)).clamp(min=0)
    noisy, wanted = clean + extra + sd * torch.randn_like(clean), clean + kept * extra
    half = half_type(clean.device)
    with torch.autocast("cpu", half, enabled=half is not None):
        error = (network(noisy, level) - wanted).square().mean((1, 2, 3))
    # Weights that depend on the level alone keep the posterior mean as the best answer.
    return (error / level**2 * (1 + level / 0.03)).sum()


def train(network: UNet, root: Path, steps: int, rng: np.random.Generator, output: Path) -> None:
    real, synthetic = photographs(root), [dead_leaves(rng) for _ in range(60)]
    optimiser = Soap(network.parameters())
    for step in trange(1, steps + 1):
        for colour, count in ((False, GREY), (True, COLOUR)):
            sources = [synthetic if u < SYNTHETIC_SHARE else real for u in rng.random(count)]
            clean = torch.tensor(np.array([patch(s, rng, colour) for s in sources], np.float32))
            (loss(network, clean, rng) / (GREY + COLOUR)).backward()
        torch.nn.utils.clip_grad_norm_(network.parameters(), 1.0)
        optimiser.step(RATE * min(step / WARM_UP, 1 - (step - 1) / steps))
        if step % SAVE_EVERY == 0 or step == steps:
            save(network, output)


def save(network: UNet, path: Path) -> None:
    weights = {name: value.half().contiguous() for name, value in network.state_dict().items()}
    save_file(weights, path.with_suffix(".part"), metadata={"version": "1"})
    path.with_suffix(".part").replace(path)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("-o", "--output", type=Path, default=WEIGHTS)
    parser.add_argument("--root", type=Path, default=Path("/"), help="of Debian's packages")
    parser.add_argument("--steps", type=int, default=50_000, help="about 0.08 s each on one core")
    parser.add_argument("--start", type=Path, help="weights to go on from")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    torch.manual_seed(options.seed)
    torch.set_flush_denormal(True)
    network = bundled_unet(options.start) if options.start else UNet()
    network.to(memory_format=torch.channels_last)
    train(network, options.root, options.steps, np.random.default_rng(options.seed), options.output)


if __name__ == "__main__":
    main()
