import io
import os
import struct
import subprocess
import sys
import threading
import zlib

import imagecodecs
import numpy as np
import pytest
import tifffile
from astropy.io import fits
from numpy.testing import assert_array_equal
from PIL import Image as Pillow
from PIL import ImageOps

from bayesrestore.errors import InputError
from bayesrestore.files.read import IMAGE_SUFFIXES, image_from_array, read_image, result_name

NOISE = np.random.default_rng(0).integers(1, 255, (40, 50), dtype=np.uint8)


def saved(write):
    stream = io.BytesIO()
    write(stream)
    return stream.getvalue()


def picture(values, kind, **options):
    return saved(lambda stream: Pillow.fromarray(values).save(stream, kind, **options))


ENCODED = {
    "png": imagecodecs.png_encode(NOISE),
    "jpeg": picture(NOISE, "jpeg"),
    "bmp": picture(NOISE, "bmp"),
    "webp": picture(NOISE, "webp", lossless=True),
    "gif": picture(NOISE, "gif"),
    "npy": saved(lambda stream: np.save(stream, NOISE)),
    "tiff": saved(lambda stream: tifffile.imwrite(stream, NOISE)),
    "fits": saved(fits.PrimaryHDU(np.tile(NOISE, (4, 4))).writeto),
}


@pytest.mark.parametrize("kind", ENCODED)
def test_content_decides_the_format(tmp_path, kind):
    path = tmp_path / "misnamed.tif"
    path.write_bytes(ENCODED[kind])
    from_file, from_pipe = read_image(path), read_image(bytes(ENCODED[kind]))
    assert from_file.format == kind
    assert from_pipe.name == "standard input"
    assert_array_equal(from_file.values, from_pipe.values)


@pytest.mark.parametrize("kind", ENCODED)
@pytest.mark.parametrize("kept", [0.02, 0.6])
def test_truncated_file_is_refused(kind, kept):
    content = bytes(ENCODED[kind])
    with pytest.raises(InputError, match=r"^cut: .*truncated"):
        read_image(content[: int(len(content) * kept)], name="cut")


def test_unreadable_paths_name_their_cause(tmp_path):
    (tmp_path / "empty.png").touch()
    (tmp_path / "text.png").write_text("not an image")
    (tmp_path / "folder").mkdir()
    causes = {
        "absent.tif": "no such",
        "empty.png": "empty",
        "text.png": "known",
        "folder": "folder",
    }
    for name, cause in causes.items():
        with pytest.raises(InputError, match=f"{name}: .*{cause}"):
            read_image(tmp_path / name)


def test_named_pipe_is_read(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    threading.Thread(target=pipe.write_bytes, args=[ENCODED["png"]], daemon=True).start()
    assert_array_equal(read_image(pipe).values, NOISE)


def test_libraries_load_only_when_needed_and_stay_quiet(tmp_path):
    tifffile.imwrite(tmp_path / "stack.tif", np.ones((6, 40, 40), "f4"), imagej=True)
    (tmp_path / "cut.tif").write_bytes((tmp_path / "stack.tif").read_bytes()[:20000])
    (tmp_path / "cut.fits").write_bytes(ENCODED["fits"][:9000])
    script = """
import contextlib, pathlib, sys
from bayesrestore.files.read import InputError, read_image
for name in ("cut.tif", "cut.fits"):
    assert not {"astropy", "PIL", "matplotlib"} & set(sys.modules)
    with contextlib.suppress(InputError):
        sys.exit(str(read_image(pathlib.Path(name))))
"""
    result = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True)
    assert (result.returncode, result.stderr) == (0, b"")


def test_oversized_headers_are_refused_before_decoding():
    png = bytearray(ENCODED["png"])
    png[16:24] = struct.pack(">II", 60000, 60000)
    png[29:33] = zlib.crc32(png[12:29]).to_bytes(4)
    jpeg = bytearray(ENCODED["jpeg"])
    frame = jpeg.index(b"\xff\xc0") + 5
    jpeg[frame : frame + 4] = struct.pack(">HH", 60000, 60000)
    layout = {"descr": "<f4", "fortran_order": False, "shape": (60000, 60000)}
    npy = saved(lambda stream: np.lib.format.write_array_header_1_0(stream, layout))
    header = fits.PrimaryHDU(NOISE).header
    header["NAXIS1"] = header["NAXIS2"] = 60000
    tiff = io.BytesIO(saved(lambda stream: tifffile.imwrite(stream, NOISE, metadata=None)))
    with tifffile.TiffFile(tiff) as opened:
        for tag in ("ImageWidth", "ImageLength"):
            opened.pages.first.tags[tag].overwrite(60000)
    for content in (png, jpeg, npy, header.tostring().encode(), tiff.getvalue()):
        with pytest.raises(InputError, match="60000×60000, over the limit"):
            read_image(bytes(content))


def test_png_keeps_16_bit_colour_and_drops_alpha():
    values = np.random.default_rng(1).integers(1, 2**16, (5, 6, 4), dtype=np.uint16)
    opaque = read_image(bytes(imagecodecs.png_encode(values)))
    assert (opaque.axes, opaque.values.dtype) == ("YXS", np.uint16)
    assert_array_equal(opaque.values, values[..., :3])

    values[1, 2, 3] = 0
    grey = read_image(bytes(imagecodecs.png_encode(values[..., 2:].copy())))
    assert (grey.axes, grey.stored_type) == ("YX", np.uint16)
    assert_array_equal(grey.values, np.where(values[..., 3], values[..., 2], np.nan))


def test_png_colour_key_is_missing():
    image = read_image(picture(NOISE, "png", transparency=int(NOISE[0, 0])))
    assert_array_equal(np.isnan(image.values), NOISE[0, 0] == NOISE)


@pytest.mark.parametrize("kind", ["jpeg", "png"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_exif_rotation_is_applied(kind, orientation):
    exif = Pillow.Exif()
    exif[274] = orientation
    content = picture(NOISE, kind, exif=exif)
    upright = ImageOps.exif_transpose(Pillow.open(io.BytesIO(content)))
    assert_array_equal(read_image(content).values, upright)


@pytest.mark.parametrize("kind", ["png", "gif"])
def test_animation_is_not_cut_to_its_first_frame(kind):
    content = picture(NOISE, kind, save_all=True, append_images=[Pillow.fromarray(~NOISE)])
    with pytest.raises(InputError, match="2 frames"):
        read_image(content)


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        (np.array([{}]), "not numbers"),
        (np.ones((2, 2), complex), "complex"),
        (np.ones((0, 3)), "no pixels"),
        (np.ones((1,) * 7), "7 axes"),
    ],
)
def test_arrays_that_are_not_images(values, cause):
    with pytest.raises(InputError, match=cause):
        image_from_array(values)
    with pytest.raises(InputError, match=cause):
        read_image(saved(lambda stream: np.save(stream, values)))


@pytest.mark.parametrize(
    ("shape", "axes"),
    [((9,), "X"), ((9, 3), "YX"), ((3, 8, 9), "QYX"), ((2, 8, 9, 3), "QYXS"), ((8, 9, 4), "YXC")],
)
def test_default_axes(shape, axes):
    image = image_from_array(np.random.default_rng(0).random(shape))
    assert (image.axes, image.values.shape) == (axes, shape)


def test_opaque_fourth_sample_is_alpha():
    values = np.full((8, 9, 4), 255, np.uint8)
    values[0, 0, 3] = 0
    image = image_from_array(values)
    assert (image.axes, np.isnan(image.values).sum()) == ("YXS", 3)


def test_given_axes_are_checked_and_colour_moves_last():
    assert image_from_array(np.ones((3, 5, 6)), "syx").values.shape == (5, 6, 3)
    for axes in ("YX", "YYX", "AYX", "ZTX", "YXS"):
        with pytest.raises(InputError, match=r"ax[ei]s"):
            image_from_array(np.ones((3, 5, 6)), axes)


def test_masked_and_infinite_values_become_nan_without_touching_the_array():
    values = np.ma.array([[1, np.inf], [-np.inf, 4]], ">f4", mask=[[0, 0], [0, 1]])
    image = image_from_array(values)
    assert_array_equal(image.values, [[1, np.nan], [np.nan, np.nan]])
    assert image.values.dtype.isnative
    assert not np.isnan(values.data).any()


@pytest.mark.parametrize(("suffix", "write"), [("npy", np.save), ("tif", tifffile.imwrite)])
def test_large_uncompressed_file_is_mapped(tmp_path, suffix, write):
    values = np.zeros((4096, 4096), "f4")
    values[-1, -2] = 7
    write(path := tmp_path / f"large.{suffix}", values)
    image = read_image(path)
    assert isinstance(image.values, np.memmap)
    assert image.values[-1, -2] == 7


@pytest.mark.parametrize(
    ("file", "name"),
    [
        ("cell_0.5uM.ome.tif", "cell_0.5uM"),
        ("a/m31.v2.FITS.gz", "m31.v2"),
        ("tile.fz", "tile"),
        ("scan.png.tiff", "scan.png"),
        ("..png", "..png"),
    ],
)
def test_result_name(file, name):
    assert result_name(file) == name
    assert file.lower().endswith(IMAGE_SUFFIXES)
