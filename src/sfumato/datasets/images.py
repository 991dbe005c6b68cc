"""The pictures behind the figures: the Mona Lisa, a user's own, and MNIST."""

import gzip
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageOps

from sfumato.datasets.download import fetch
from sfumato.errors import InputError

MONA_LISA_URL = "https://raw.githubusercontent.com/proto-n/torch-naut/b0d1bfc2b63b2adb9cb8c65500c816168cad1fd1/mona/mona.png"
MONA_LISA_SHA256 = "ae22785bedbede438f99a7bc0cf29694d82691f22a571746f975329c4fb3dcd9"
MNIST_URL = "https://ossci-datasets.s3.amazonaws.com/mnist"
MNIST_SHA256 = {
    "t10k-images-idx3-ubyte.gz": "8d422c7b0a1c1c79245a5bcf07fe86e33eeafee792b84584aec276f5a2dbc4e6",
    "t10k-labels-idx1-ubyte.gz": "f7ae60f92e00ec6debd23a6088c31dbd2371eca3ffa0defaefb259924204aec6",
    "train-images-idx3-ubyte.gz": "440fcabf73cc546fa21475e81ea370265605f56be210a4024d2ca8f203523609",
    "train-labels-idx1-ubyte.gz": "3552534a0a558bbed6aed32b30c495cca23d567ec52cac8be1a0730e8010255c",
}
DIGIT_SIDE = 28
HELD_OUT_DIGITS = 1000
MIN_SIDE = 8


class Digits(NamedTuple):
    pixels: np.ndarray  # [N, 784], from 0 to 1
    labels: np.ndarray  # [N]


def fetch_mona_lisa(workdir: Path) -> Path:
    return fetch("mona/mona.png", MONA_LISA_URL, MONA_LISA_SHA256, workdir)


def read_brightness(path: Path, side: int) -> np.ndarray:
    """The picture upright and grey, shrunk to at most `side` pixels each way. Transparent counts as black."""
    try:
        with Image.open(path) as file:
            picture = ImageOps.exif_transpose(file)
    except (OSError, ValueError, Image.DecompressionBombError) as error:
        raise InputError(f"{path} cannot be read as a picture: {error}") from error
    if picture.has_transparency_data:
        picture = Image.alpha_composite(Image.new("RGBA", picture.size, "black"), picture.convert("RGBA"))
    deep = picture.mode.startswith(("I", "F"))  # more than 8 bits, which "L" would clip
    brightness = shrink(np.asarray(picture if deep else picture.convert("L")), side)
    if min(brightness.shape) < MIN_SIDE:
        height, width = brightness.shape
        raise InputError(f"{path} comes to {width} x {height} pixels; each side needs at least {MIN_SIDE}")
    if not (np.isfinite(brightness) & (brightness >= 0)).all():
        raise InputError(f"{path} has negative or missing pixel values")
    if np.ptp(brightness) == 0:
        raise InputError(f"{path} is one flat shade, so there is nothing to learn")
    return brightness


def shrink(picture: np.ndarray, side: int) -> np.ndarray:
    """Box averages, at most `side` each way."""
    image = Image.fromarray(picture.astype(np.float32))
    image.thumbnail((side, side), Image.Resampling.BOX, reducing_gap=None)
    return np.asarray(image, np.float64)


def load_mnist(workdir: Path, full: bool) -> tuple[Digits, Digits]:
    """Training and held-out digits: the standard 60,000 and 10,000, or a fixed cut of those 10,000."""
    digits = _read_digits("t10k", workdir)
    if full:
        return _read_digits("train", workdir), digits
    held_out, training = np.split(np.random.RandomState(0).permutation(len(digits.labels)), [HELD_OUT_DIGITS])
    return Digits(*(part[training] for part in digits)), Digits(*(part[held_out] for part in digits))


def _read_digits(part: str, workdir: Path) -> Digits:
    def read(name: str, header: int) -> np.ndarray:
        path = fetch(f"mnist/{name}", f"{MNIST_URL}/{name}", MNIST_SHA256[name], workdir)
        return np.frombuffer(gzip.decompress(path.read_bytes()), np.uint8, offset=header)

    pixels = read(f"{part}-images-idx3-ubyte.gz", 16).reshape(-1, DIGIT_SIDE**2)
    return Digits(pixels / np.float32(255), read(f"{part}-labels-idx1-ubyte.gz", 8))
