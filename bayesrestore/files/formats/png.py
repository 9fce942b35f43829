"""PNG at every depth, through imagecodecs: Pillow cuts 16-bit colour to 8 bits."""

import logging
import struct
import zlib
from collections.abc import Iterator
from typing import Any, BinaryIO

import imagecodecs
import numpy as np
from numpy.typing import NDArray

from bayesrestore.errors import InputError
from bayesrestore.files.formats.pixels import Source, require_size, without_alpha
from bayesrestore.files.image import Image

# libpng remarks on harmless things, such as interlacing.
logging.getLogger("imagecodecs").addHandler(logging.NullHandler())

SIGNATURE_LENGTH = 8
HEADER_END = 33
DISPLAY_CHUNKS = (b"gAMA", b"cHRM", b"sRGB", b"cICP", b"pHYs")
MAX_PROFILE_BYTES = 2**24


def read_png(source: Source, name: str) -> Image:
    content = source if isinstance(source, bytes) else source.read_bytes()
    width, height, _, colour_type = struct.unpack_from(">IIBB", content, SIGNATURE_LENGTH + 8)
    require_size((height, width, 3) if colour_type & 2 else (height, width), name)
    chunks = dict(_chunks(content))
    if b"acTL" in chunks and (frames := int.from_bytes(chunks[b"acTL"][:4])) > 1:
        raise InputError(
            f"{name}: it is an animation of {frames} frames. Save them as a TIFF stack."
        )
    stored = imagecodecs.png_decode(content)
    values, axes = stored, "YXS"[: stored.ndim]
    if stored.ndim == 3 and stored.shape[2] in (2, 4):
        values, axes = without_alpha(stored, axes)
    metadata: dict[str, Any] = {
        "png_chunks": {kind: bytes(chunks[kind]) for kind in DISPLAY_CHUNKS if kind in chunks}
    }
    if b"iCCP" in chunks and (profile := _unpacked_profile(bytes(chunks[b"iCCP"]))):
        metadata["icc_profile"] = profile
    if b"eXIf" in chunks:
        from bayesrestore.files.formats.picture import upright

        values = upright(values, bytes(chunks[b"eXIf"]))
    return Image(values, axes, name, "png", stored.dtype, metadata=metadata)


def write_png(stream: BinaryIO, values: NDArray[Any], like: Image) -> None:
    """`values` are uint8 or uint16. What told a viewer how to show `like` is kept."""
    chunks = dict(like.metadata.get("png_chunks", {}))
    if profile := like.metadata.get("icc_profile"):
        chunks[b"iCCP"] = b"ICC profile\0\0" + zlib.compress(profile)
    content = imagecodecs.png_encode(np.ascontiguousarray(values), level=2)
    stream.write(with_chunks(bytes(content), chunks))


def with_chunks(content: bytes, chunks: dict[bytes, bytes]) -> bytes:
    """imagecodecs writes pixels only."""
    added = (
        len(body).to_bytes(4) + kind + body + zlib.crc32(kind + body).to_bytes(4)
        for kind, body in chunks.items()
    )
    return b"".join([content[:HEADER_END], *added, content[HEADER_END:]])


def _chunks(content: bytes) -> Iterator[tuple[bytes, memoryview]]:
    start, kind = SIGNATURE_LENGTH, b""
    while kind != b"IEND" and start + 8 <= len(content):
        length, kind = struct.unpack_from(">I4s", content, start)
        yield kind, memoryview(content)[start + 8 : start + 8 + length]
        start += length + 12


def _unpacked_profile(body: bytes) -> bytes:
    try:
        return zlib.decompressobj().decompress(body.partition(b"\0")[2][1:], MAX_PROFILE_BYTES)
    except zlib.error:  # a viewer ignores a damaged profile too
        return b""
