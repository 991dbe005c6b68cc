import numpy as np
import pandas as pd
import pytest


@pytest.fixture
def homes():
    rng = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "area m²": rng.uniform(-20, 3000, 40).round(2),
            "city": rng.choice(["São Paulo", "Zürich", "Oslo, Norway"], 40),
            "price": rng.uniform(900, 2e6, 40).round(1),
            "sold": pd.date_range("2023-01-01", periods=40, freq="5D"),
        }
    )


@pytest.fixture
def write(tmp_path):
    def write_file(content):
        path = tmp_path / "table.csv"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write_file
