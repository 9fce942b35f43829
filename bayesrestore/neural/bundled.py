"""The denoiser that comes with the package. training/denoiser.py made its weights."""

from pathlib import Path

import torch
from safetensors.torch import load_file

from bayesrestore.neural.denoiser import Network
from bayesrestore.neural.unet import STRIDE, UNet

WEIGHTS = Path(__file__).with_name("denoiser.safetensors")


def bundled_unet(weights: Path = WEIGHTS) -> UNet:
    unet = UNet()
    unet.load_state_dict(load_file(weights))
    return unet.to(memory_format=torch.channels_last)  # type: ignore[call-overload]


def load_bundled(weights: Path = WEIGHTS) -> Network:
    unet = bundled_unet(weights).requires_grad_(False)
    # Its first layers keep 32 bits, and remove the brightness that would swamp faint noise.
    return Network(
        unet,
        channels=(1, 3),
        multiple=STRIDE,
        half_from=0.0,
        is_symmetric=True,
        mode_weight=0.35,
        chain_weight=0.85,
    )
