import io
from dataclasses import replace

import numpy as np
import pytest
import tifffile
from numpy.testing import assert_allclose, assert_array_equal

from bayesrestore.errors import InputError
from bayesrestore.files.image import Image
from bayesrestore.files.read import read_image
from bayesrestore.files.write import write_map


def ramp(*shape, dtype="u2"):
    return np.arange(np.prod(shape)).reshape(shape).astype(dtype)


def encoded(values, **options):
    stream = io.BytesIO()
    tifffile.imwrite(stream, values, **options)
    return stream.getvalue()


def paged(*pages, **options):
    stream = io.BytesIO()
    with tifffile.TiffWriter(stream) as writer:
        for page in pages:
            writer.write(page, **options)
    return stream.getvalue()


def rewritten(image):
    stream = io.BytesIO()
    write_map(stream, image.values, image)
    return stream.getvalue()


@pytest.mark.parametrize("dtype", ["i1", "u2", "i4", "f4", "f8"])
def test_big_endian_values_keep_their_type(dtype):
    values = ramp(5, 6, dtype=dtype) - 3
    image = read_image(encoded(values, byteorder=">", compression="lzw"))
    assert image.values.dtype == dtype
    assert_array_equal(image.values, values)


def test_planar_rgb_is_colour_unless_the_axes_say_otherwise():
    content = encoded(ramp(3, 5, 6), photometric="rgb", planarconfig="separate")
    assert_array_equal(read_image(content).values, np.moveaxis(ramp(3, 5, 6), 0, -1))
    assert_array_equal(read_image(content, axes="ZYX").values, ramp(3, 5, 6))


@pytest.mark.parametrize(("planes", "photometric"), [(3, "minisblack"), (4, "rgb")])
def test_short_stack_is_not_colour(planes, photometric):
    image = read_image(encoded(ramp(planes, 5, 6), photometric=photometric))
    assert (image.axes, image.values.shape) == ("QYX", (planes, 5, 6))


def test_transparent_and_no_data_pixels_are_missing():
    values = np.ones((5, 6, 4), "u1")
    values[2, 3] = 0
    assert np.isnan(read_image(encoded(values, photometric="rgb")).values).sum() == 3
    marked = read_image(encoded(values[..., 0], extratags=[(42113, "s", 0, "0")]))
    assert_array_equal(np.argwhere(np.isnan(marked.values)), [[2, 3]])


def test_palette_is_colour_but_an_imagej_palette_is_a_display_table():
    indices = ramp(5, 6, dtype="u1")
    palette = np.random.default_rng(0).integers(0, 2**16, (3, 256), dtype="u2")
    assert_allclose(read_image(encoded(indices, colormap=palette)).values, palette.T[indices] / 257)
    assert_array_equal(read_image(encoded(indices, colormap=palette, imagej=True)).values, indices)


def test_separate_series_are_stacked_or_chosen():
    assert read_image(paged(ramp(5, 6), ramp(5, 6))).values.shape == (2, 5, 6)
    for options in ({}, {"metadata": None}):
        unequal = paged(ramp(64, 64), ramp(32, 32), **options)
        with pytest.raises(InputError, match=r"2 images .*--hdu"):
            read_image(unequal)
        assert read_image(unequal, hdu=1).values.shape == (32, 32)


@pytest.mark.parametrize(
    "content",
    [
        encoded(ramp(6, 30, 30), imagej=True),
        encoded(ramp(6, 30, 30), imagej=True, truncate=True),
        encoded(ramp(6, 30, 30), truncate=True),
        encoded(ramp(6, 30, 30), ome=True),
        encoded(ramp(6, 30, 30), compression="zlib"),
        paged(*ramp(6, 30, 30), metadata=None),
    ],
    ids=["imagej", "imagej-one-page", "shaped-one-page", "ome", "compressed", "pages"],
)
def test_cut_stack_never_loses_planes_silently(content):
    for length in range(100, len(content), len(content) // 40):
        try:
            image = read_image(content[:length])
        except InputError as error:
            assert "truncated" in str(error)
        else:
            assert_array_equal(image.values, ramp(6, 30, 30))


def test_imagej_scale_is_read_in_microns_and_written_in_its_own_unit():
    stated = {"axes": "TZYX", "unit": "nm", "spacing": 300, "finterval": 2, "tunit": "min"}
    source = encoded(ramp(2, 3, 5, 6), imagej=True, resolution=(1 / 130, 1 / 125), metadata=stated)
    image = read_image(source)
    assert image.spacing == pytest.approx({"X": 0.13, "Y": 0.125, "Z": 0.3})
    assert (image.axes, image.spacing_unit, image.time_step) == ("TZYX", "µm", 120)
    with tifffile.TiffFile(io.BytesIO(rewritten(image))) as tiff:
        found = tiff.imagej_metadata
        assert (found["unit"], found["frames"], found["slices"]) == ("nm", 2, 3)
        assert (found["spacing"], found["finterval"]) == pytest.approx((300, 120))
        assert tiff.pages.first.resolution == pytest.approx((1 / 130, 1 / 125))


def test_ome_scale():
    stated = {"axes": "CZYX", "PhysicalSizeX": 65, "PhysicalSizeXUnit": "nm", "PhysicalSizeZ": 0.2}
    image = read_image(encoded(ramp(2, 3, 5, 6), ome=True, metadata=stated))
    assert image.axes == "CZYX"
    assert image.spacing == pytest.approx({"X": 0.065, "Z": 0.2})


def test_print_resolution_is_kept_but_is_no_pixel_size():
    image = read_image(encoded(ramp(5, 6), resolution=(300, 300), resolutionunit="INCH"))
    assert not image.spacing
    with tifffile.TiffFile(io.BytesIO(rewritten(image))) as tiff:
        assert tiff.pages.first.resolution == (300, 300)


@pytest.mark.parametrize(
    ("axes", "shape"),
    [
        ("X", (7,)),
        ("YX", (1, 1)),
        ("YX", (6, 3)),
        ("YXS", (5, 6, 3)),
        ("YXC", (5, 6, 4)),
        ("ZYX", (3, 5, 4)),
        ("ZYX", (1, 5, 6)),
        ("ZYX", (4, 5, 1)),
        ("QYX", (3, 5, 6)),
        ("CZYX", (3, 2, 5, 6)),
        ("TZCYX", (2, 3, 4, 5, 6)),
        ("TYXS", (2, 5, 6, 3)),
    ],
)
def test_map_round_trip(axes, shape):
    spacing = {"X": 0.1, "Y": 0.2} | ({"Z": 0.5} if "Z" in axes else {})
    like = Image(ramp(*shape), axes, spacing=spacing, spacing_unit="µm", time_step=2.5)
    like = replace(like, unit="e⁻ <x>\nslices=9")
    content = rewritten(like)
    image = read_image(content)
    assert (image.axes, image.unit, image.time_step) == (axes, like.unit, 2.5)
    assert image.spacing == pytest.approx(spacing)
    assert image.values.dtype == np.float32
    assert_array_equal(image.values, like.values)
    assert tifffile.imread(io.BytesIO(content)).shape == shape


def test_marked_thumbnail_and_pyramid_levels_are_not_images():
    for options in ({}, {"subifds": 1}):
        stream = io.BytesIO()
        with tifffile.TiffWriter(stream) as writer:
            writer.write(ramp(64, 64), **options)
            writer.write(ramp(32, 32), subfiletype=1)
        assert_array_equal(read_image(stream.getvalue()).values, ramp(64, 64))


def test_one_file_of_an_ome_set_gives_its_own_planes():
    planes = "".join(
        f'<TiffData FirstT="{t}" IFD="0" PlaneCount="1">'
        f'<UUID FileName="t{t}.ome.tif">urn:uuid:{t}</UUID></TiffData>'
        for t in range(2)
    )
    xml = (
        '<?xml version="1.0"?><OME UUID="urn:uuid:0"><Image ID="Image:0"><Pixels SizeX="6" '
        'SizeY="5" SizeZ="1" SizeC="1" SizeT="2" DimensionOrder="XYZCT" Type="uint16" '
        f'PhysicalSizeX="0.5">{planes}</Pixels></Image></OME>'
    )
    image = read_image(encoded(ramp(5, 6), description=xml, metadata=None))
    assert_array_equal(image.values, ramp(5, 6))
    assert image.spacing == {"X": 0.5}
