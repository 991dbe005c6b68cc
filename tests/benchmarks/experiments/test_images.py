import os
from pathlib import Path

import numpy as np
import pytest
from PIL import ExifTags, Image

from sfumato.datasets.images import fetch_mona_lisa, load_mnist, read_brightness
from sfumato.errors import InputError

MIRROR = Path(os.environ.get("SFUMATO_DATA_MIRROR", "no mirror"))


@pytest.mark.parametrize(
    ("mode", "suffix"), [("RGB", "bmp"), ("RGBA", "png"), ("LA", "png"), ("P", "gif"), ("CMYK", "tiff")]
)
def test_colour_modes_give_the_same_picture(band, tmp_path, mode, suffix):
    Image.fromarray(band).convert(mode).save(tmp_path / f"a.{suffix}")
    np.testing.assert_array_equal(read_brightness(tmp_path / f"a.{suffix}", 500), band)


def test_sixteen_bits_are_not_clipped(band, tmp_path):
    Image.fromarray(band.astype(np.uint16) * 257).save(tmp_path / "deep.png")
    np.testing.assert_array_equal(read_brightness(tmp_path / "deep.png", 500) / 257, band)


def test_a_photograph_is_turned_upright(band, tmp_path):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    Image.fromarray(np.rot90(band)).save(tmp_path / "turned.png", exif=exif)
    np.testing.assert_array_equal(read_brightness(tmp_path / "turned.png", 500), band)


def test_transparent_pixels_are_black(band, tmp_path):
    Image.fromarray(np.dstack([np.full_like(band, 255), band])).save(tmp_path / "cutout.png")
    np.testing.assert_array_equal(read_brightness(tmp_path / "cutout.png", 500), band)


def test_a_large_picture_is_box_averaged(band, band_file):
    np.testing.assert_allclose(read_brightness(band_file, 16), band.reshape(12, 2, 16, 2).mean((1, 3)))


@pytest.mark.parametrize(
    ("pixels", "cause"),
    [
        (np.zeros((20, 20)), "one flat shade"),
        (np.eye(3), "at least 8"),
        (-np.eye(20), "negative"),
    ],
)
def test_useless_pictures_are_refused(tmp_path, pixels, cause):
    Image.fromarray(pixels.astype(np.float32)).save(tmp_path / "a.tiff")
    with pytest.raises(InputError, match=cause):
        read_brightness(tmp_path / "a.tiff", 500)


@pytest.mark.parametrize("kept", [0, 60])
def test_a_cut_file_is_refused(band_file, kept):
    band_file.write_bytes(band_file.read_bytes()[:kept])
    with pytest.raises(InputError, match="cannot be read as a picture"):
        read_brightness(band_file, 500)


@pytest.mark.skipif(not MIRROR.is_dir(), reason="needs the data mirror")
def test_the_real_data(tmp_path):
    assert read_brightness(fetch_mona_lisa(tmp_path), 500).shape == (500, 500)
    training, held_out = load_mnist(tmp_path, full=False)
    assert (training.pixels.shape, held_out.pixels.shape) == ((9000, 784), (1000, 784))
    assert not {row.tobytes() for row in training.pixels} & {row.tobytes() for row in held_out.pixels}
    assert training.pixels[training.labels == 1].mean() < training.pixels[training.labels == 0].mean() / 2
