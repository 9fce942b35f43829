"""JPEG and the other 8-bit display formats, through Pillow."""

import struct
import threading
from typing import Any, BinaryIO, Literal

import numpy as np
from numpy.typing import NDArray
from PIL import BmpImagePlugin, ExifTags, GifImagePlugin, JpegImagePlugin, WebPImagePlugin
from PIL import Image as Pillow

from bayesrestore.errors import InputError
from bayesrestore.files.formats.pixels import Source, open_source, require_size, without_alpha
from bayesrestore.files.image import Image

PictureFormat = Literal["jpeg", "bmp", "gif", "webp"]

DECODERS: dict[str, Any] = {
    "jpeg": JpegImagePlugin.JpegImageFile,
    "bmp": BmpImagePlugin.BmpImageFile,
    "gif": GifImagePlugin.GifImageFile,
    "webp": WebPImagePlugin.WebPImageFile,
}
_LIMIT_LOCK = threading.Lock()


def _opened(stream: BinaryIO, kind: PictureFormat) -> Any:
    """Reads the header without Pillow's size limit, which is lower than ours."""
    with _LIMIT_LOCK:
        limit, Pillow.MAX_IMAGE_PIXELS = Pillow.MAX_IMAGE_PIXELS, None
        try:
            return DECODERS[kind](stream)
        finally:
            Pillow.MAX_IMAGE_PIXELS = limit


def read_picture(source: Source, name: str, kind: PictureFormat) -> Image:
    with open_source(source) as stream, _opened(stream, kind) as picture:
        grey = picture.mode in ("1", "L", "LA")
        require_size((picture.height, picture.width) + (() if grey else (3,)), name)
        if (frames := getattr(picture, "n_frames", 1)) > 1:
            raise InputError(
                f"{name}: it is an animation of {frames} frames. Save them as a TIFF stack."
            )
        transparent = picture.has_transparency_data
        values = np.array(picture.convert(("L" if grey else "RGB") + "A" * transparent))
        metadata = {}
        if picture.mode != "CMYK" and picture.info.get("icc_profile"):
            metadata["icc_profile"] = picture.info["icc_profile"]
        if isinstance(picture, JpegImagePlugin.JpegImageFile):
            metadata["jpeg_quantisation"] = picture.quantization
        values = upright(values, picture.info.get("exif", b""))
    axes = "YXS"[: values.ndim]
    if transparent:
        values, axes = without_alpha(values, axes)
    return Image(values, axes, name, kind, np.dtype(np.uint8), metadata=metadata)


def upright(values: NDArray[Any], exif: bytes) -> NDArray[Any]:
    """Turns rows and columns as the EXIF orientation tells a viewer to."""
    tags = Pillow.Exif()
    try:
        tags.load(exif)
    except (SyntaxError, struct.error):  # a viewer ignores damaged EXIF too
        return values
    orientation = tags.get(ExifTags.Base.Orientation)
    if orientation in (5, 6, 7, 8):
        values = values.swapaxes(0, 1)
    if orientation in (2, 3, 6, 7):
        values = values[:, ::-1]
    if orientation in (3, 4, 7, 8):
        values = values[::-1]
    return np.ascontiguousarray(values)
