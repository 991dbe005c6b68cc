import numpy as np
import pytest
from PIL import Image

from sfumato.results import reference


@pytest.fixture
def reference_folder(tmp_path, monkeypatch):
    """An empty reference in place of the committed one."""
    folder = tmp_path / "reference"
    monkeypatch.setattr(reference, "reference_dir", lambda: folder)
    return folder


@pytest.fixture
def band():
    """A bright diagonal band on grey, with one black row."""
    rows, columns = np.indices((24, 32))
    pixels = np.where(abs(rows + 4 - columns) < 4, 240, 40).astype(np.uint8)
    pixels[5] = 0
    return pixels


@pytest.fixture
def band_file(band, tmp_path):
    Image.fromarray(band).save(tmp_path / "band.png")
    return tmp_path / "band.png"
