"""A diffusers DDPM as a denoiser. Only configuration and safetensors weights are read."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from bayesrestore.errors import RecipeError
from bayesrestore.neural.denoiser import Network
from bayesrestore.recipe.paths import HUB_NAME

WEIGHTS = "diffusion_pytorch_model.safetensors"
SCHEDULE = "scheduler_config.json"
FILES = [
    *(f"{folder}{name}" for folder in ("", "unet/") for name in ("config.json", f"{WEIGHTS}*")),
    *(SCHEDULE, f"scheduler/{SCHEDULE}", "model_index.json"),
    *(f"{folder}diffusion_pytorch_model-*.safetensors" for folder in ("", "unet/")),
]
PREDICTIONS = ("epsilon", "v_prediction", "sample")
HALF_FROM = 0.02  # bfloat16 rounds the input by 3% of such noise at most


class Ddpm(nn.Module):
    """x + sξ on the scale −1 to 1 is the DDPM's x_t / √ᾱ_t, at the t with s² = (1 − ᾱ_t)/ᾱ_t."""

    def __init__(self, unet: nn.Module, alphas: Tensor, prediction: str) -> None:
        super().__init__()
        self.unet, self.prediction = unet, prediction
        alphas = alphas.double().clamp(min=1e-10)
        self.sds = ((1 - alphas) / alphas).sqrt().numpy()

    def forward(self, images: Tensor, levels: Tensor) -> Tensor:
        # Below its first level, the model's score is kept and only the step along it shrinks.
        asked = 2 * levels.view(-1, 1, 1, 1)
        sd = asked.clamp(min=self.sds[0])
        times = np.interp(sd.flatten().cpu().numpy(), self.sds, np.arange(len(self.sds)))
        noisy, shrink = 2 * images - 1, (1 + sd**2).rsqrt()
        output = self.unet(shrink * noisy, torch.from_numpy(times).to(levels)).sample
        output = output[:, : images.shape[1]].float()  # a learned variance may follow
        if self.prediction == "epsilon":
            noise = sd * output
        elif self.prediction == "v_prediction":
            noise = noisy - shrink * (shrink * noisy - sd * output)
        else:
            noise = noisy - output
        return images - (asked / sd) ** 2 * noise / 2


def load_ddpm(name: str) -> Network:
    """`name` is a folder, or a model on the Hugging Face hub."""
    from diffusers import DDPMScheduler, UNet2DModel

    folder = _folder(name)
    inner = folder / "unet" if (folder / "unet" / "config.json").is_file() else folder
    config = _settings(name, inner / "config.json")
    schedule = _settings(name, folder / "scheduler" / SCHEDULE, folder / SCHEDULE)
    _require_pixel_ddpm(name, folder, config, schedule)
    if not any(inner.glob(f"{WEIGHTS}*")):
        raise RecipeError(
            f"{name} has no {WEIGHTS}, and pickled weights are never loaded. If you trust them, "
            "load the model with diffusers, and give the folder that save_pretrained writes."
        )
    try:
        unet = UNet2DModel.from_pretrained(inner, use_safetensors=True, low_cpu_mem_usage=False)
        scheduler = DDPMScheduler.from_config(schedule)
    except Exception as error:
        raise RecipeError(f"{name} cannot be loaded ({_cause(error)}). Fetch it again.") from error
    module = Ddpm(unet, scheduler.alphas_cumprod, scheduler.config.prediction_type)
    side = unet.config.sample_size
    return Network(
        module.eval().requires_grad_(False),
        channels=(unet.config.in_channels,),
        size=(side, side) if isinstance(side, int) else side and tuple(side),
        multiple=2 ** (len(unet.config.block_out_channels) - 1),
        half_from=HALF_FROM,
        top_level=min(float(module.sds[-1]), 80.0) / 2,
        mode_weight=0.45,
    )


def _folder(name: str) -> Path:
    from huggingface_hub import snapshot_download

    if Path(name).is_dir():
        return Path(name)
    if not HUB_NAME.fullmatch(name):
        raise RecipeError(
            f"{name} is not a denoiser. Give a diffusers folder, a hub name such as "
            "google/ddpm-cifar10-32, or a .pt2 file from torch.export.save."
        )
    try:
        return Path(snapshot_download(name, allow_patterns=FILES))
    except Exception as error:
        raise RecipeError(
            f"{name} is not a folder here and could not be downloaded ({_cause(error)}). Check "
            "the name and the connection, or download it elsewhere and give its folder."
        ) from error


def _settings(name: str, *places: Path) -> dict[str, Any]:
    file = next((place for place in places if place.is_file()), places[-1])
    try:
        return dict(json.loads(file.read_bytes()))
    except (OSError, ValueError, TypeError, RecursionError) as error:
        raise RecipeError(
            f"{name} has no readable {file.name}. Give the folder that a DDPMPipeline's "
            "save_pretrained writes."
        ) from error


def _require_pixel_ddpm(
    name: str, folder: Path, config: dict[str, Any], schedule: dict[str, Any]
) -> None:
    index = folder / "model_index.json"
    parts = _settings(name, index) if index.is_file() else {}
    faults = {
        "its network is not a UNet2DModel": config.get("_class_name") != "UNet2DModel",
        "it works on latent codes": bool(parts.keys() & {"vae", "vqvae"}),
        "its images are neither grey nor RGB": config.get("in_channels", 3) not in (1, 3),
        "it needs a class label": config.get("num_class_embeds") or config.get("class_embed_type"),
        "it takes only whole time steps": config.get("time_embedding_type") == "learned",
        "it has no schedule of betas": not schedule.keys() & {"beta_schedule", "trained_betas"},
        "it predicts something unknown": schedule.get("prediction_type", "epsilon")
        not in PREDICTIONS,
    }
    for fault, is_present in faults.items():
        if is_present:
            raise RecipeError(
                f"{name} cannot be a denoiser, since {fault}. Give an unconditional DDPM on "
                "pixels, such as google/ddpm-cifar10-32."
            )


def _cause(error: Exception) -> str:
    return f"{type(error).__name__}: {str(error).strip().partition(chr(10))[0][:80]}"
