import bz2
import gzip
import io

import numpy as np
import pytest
from astropy.io import fits
from astropy.wcs import WCS, DistortionLookupTable
from numpy.testing import assert_allclose, assert_array_equal

from bayesrestore.errors import InputError
from bayesrestore.files.read import read_image
from bayesrestore.files.write import write_map

VALUES = np.arange(30, dtype="i2").reshape(5, 6)
SKY = {
    "CTYPE1": "RA---TAN-SIP",
    "CTYPE2": "DEC--TAN-SIP",
    "CRVAL1": 3.586251234567891,
    "CRVAL2": -30.40017654321,
    "CRPIX1": 2.5,
    "CRPIX2": 3.0,
    "CD1_1": -3 / 3600,
    "CD1_2": 4 / 3600,
    "CD2_1": 4 / 3600,
    "CD2_2": 3 / 3600,
    "A_ORDER": 2,
    "B_ORDER": 2,
    "A_2_0": 1.234567890123e-3,
    "B_1_1": -2e-3,
}


def encoded(*hdus, **options):
    stream = io.BytesIO()
    fits.HDUList(list(hdus)).writeto(stream, **options)
    return stream.getvalue()


def primary(values=VALUES, **cards):
    hdu = fits.PrimaryHDU(values)
    hdu.header.update(cards)
    return hdu


def rewritten(image, values=None):
    stream = io.BytesIO()
    write_map(stream, image.values if values is None else values, image)
    return stream.getvalue()


@pytest.mark.parametrize("dtype", ["u1", "i1", "i2", "u2", "u4", "u8", "f4", "f8"])
def test_values_keep_their_type(dtype):
    image = read_image(encoded(primary((VALUES - 3).astype(dtype))))
    assert image.values.dtype == dtype
    assert_array_equal(image.values, (VALUES - 3).astype(dtype))


@pytest.mark.parametrize("pack", [gzip.compress, bz2.compress])
def test_compressed_file(tmp_path, pack):
    content = pack(encoded(primary()))
    (tmp_path / "a.fits.gz").write_bytes(content)
    for source in (content, tmp_path / "a.fits.gz"):
        assert_array_equal(read_image(source).values, VALUES)
    with pytest.raises(InputError, match="truncated"):
        read_image(content[: len(content) // 2])


def test_tile_compressed_image_becomes_a_plain_result():
    tiles = fits.CompImageHDU(VALUES.astype("u2"), fits.Header(SKY))
    image = read_image(encoded(fits.PrimaryHDU(), tiles))
    assert (image.hdu, image.values.dtype) == (1, np.uint16)
    assert_array_equal(fits.getdata(io.BytesIO(rewritten(image))), VALUES)


def test_blank_is_missing_whatever_the_scaling():
    expected = np.where(VALUES == 0, np.nan, VALUES)
    for scale, zero in ((1, 0), (1, 32768), (0.5, 10)):
        image = read_image(encoded(primary(BLANK=0, BSCALE=scale, BZERO=zero)))
        assert_allclose(image.values, expected * scale + zero)
    assert read_image(encoded(primary(BLANK=-1))).values.dtype == np.int16


def test_first_image_or_the_chosen_one():
    table = fits.BinTableHDU.from_columns([fits.Column("a", "E", array=[1])])
    images = [fits.ImageHDU(VALUES * n, name="SCI", ver=n) for n in (1, 2)]
    content = encoded(primary(None, BUNIT="adu", SATURATE=4000), table, *images)
    for choice, index in ((None, 2), (3, 3), ("3", 3), ("sci", 2), ("SCI,2", 3)):
        image = read_image(content, hdu=choice)
        assert (image.hdu, image.unit, image.saturation) == (index, "adu", 4000)
        assert_array_equal(image.values, VALUES * (index - 1))
    with pytest.raises(InputError, match=r"HDU 1 is not an image.*2 \(SCI\)"):
        read_image(content, hdu=1)
    with pytest.raises(InputError, match="no image"):
        read_image(encoded(fits.PrimaryHDU(), table))


def test_degenerate_axes_come_back_in_the_result():
    content = encoded(primary(np.ones((1, 4, 5, 6), "f4"), CTYPE3="FREQ", CTYPE4="STOKES"))
    image = read_image(content)
    assert (image.axes, image.values.shape) == ("CYX", (4, 5, 6))
    assert fits.getdata(io.BytesIO(rewritten(image))).shape == (1, 4, 5, 6)
    draws = rewritten(image, np.ones((7, 4, 5, 6)))
    assert fits.getdata(io.BytesIO(draws)).shape == (7, 1, 4, 5, 6)
    assert read_image(rewritten(read_image(content, axes="QZYX"))).axes == "ZYX"


def test_result_keeps_the_wcs_exactly_and_drops_stale_keys():
    stale = {"BLANK": -1, "BSCALE": 2, "BZERO": 5, "DATAMAX": 29, "SATURATE": 60}
    content = encoded(primary(**SKY, **stale, BUNIT="e/s", HISTORY="flat"), checksum=True)
    image = read_image(content)
    assert image.spacing == pytest.approx({"X": 5, "Y": 5})
    before, after = (fits.getheader(io.BytesIO(c)) for c in (content, rewritten(image)))
    assert all(after.cards[k].image == before.cards[k].image for k in [*SKY, "BUNIT", "HISTORY"])
    assert not {*stale, "CHECKSUM", "DATASUM"} & set(after)


@pytest.mark.filterwarnings("ignore::astropy.wcs.FITSFixedWarning")
def test_distortion_tables_carry_over():
    wcs = WCS(fits.Header(SKY))
    table = DistortionLookupTable(np.full((2, 2), 0.5, "f4"), (1, 1), (1, 1), (9, 9))
    wcs.cpdis1 = wcs.cpdis2 = table
    hdus = wcs.to_fits(relax=True)
    hdus[0].data = VALUES
    with fits.open(io.BytesIO(rewritten(read_image(encoded(*hdus))))) as result:
        found = WCS(result[0].header, result).all_pix2world([[1, 2]], 0)
    assert_allclose(found, wcs.all_pix2world([[1, 2]], 0), rtol=0, atol=1e-9)


@pytest.mark.parametrize(
    "card",
    [b"OBJECT  = M 31 / unquoted", b"OBJECT  = 'caf\xe9'", b"bad key = 1", b"OBJECT  = '\t'"],
)
def test_nonstandard_card_does_not_stop_the_result(card):
    content = encoded(primary(OBJECT="x", **SKY))
    start = content.index(b"OBJECT  =")
    image = read_image(content[:start] + card.ljust(80) + content[start + 80 :])
    again = read_image(rewritten(image))
    assert_array_equal(again.values, VALUES)
    assert again.spacing == image.spacing
