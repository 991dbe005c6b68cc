"""The pretrained peers' adapters, on small checkpoints with random weights."""

import numpy as np
import pandas as pd
import pytest
import torch

from sfumato import Regressor


def tabicl_checkpoint():
    from tabicl._model.tabicl import TabICL

    config = {
        "max_classes": 0,
        "num_quantiles": 99,
        "embed_dim": 16,
        "col_nhead": 2,
        "row_nhead": 2,
        "icl_nhead": 2,
    }
    config |= {"col_num_blocks": 1, "row_num_blocks": 1, "icl_num_blocks": 1, "col_num_inds": 4}
    return {"config": config, "state_dict": TabICL(**config).state_dict()}


def tabpfn_checkpoint():
    from tabpfn.architectures import tabpfn_v2

    config = {"emsize": 16, "nlayers": 1, "nhead": 2, "max_num_classes": 0, "num_buckets": 50}
    state = tabpfn_v2.get_architecture(tabpfn_v2.parse_config(config)[0]).state_dict()
    criterion = {
        "criterion.borders": torch.linspace(-4, 4, 51),
        "criterion.losses_per_bucket": torch.zeros(50),
    }
    return {"config": config, "state_dict": state | criterion}


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("name", "checkpoint"), [("tabicl", tabicl_checkpoint), ("tabpfn", tabpfn_checkpoint)]
)
def test_the_adapter_gives_the_packages_own_quantiles(name, checkpoint, tmp_path):
    pytest.importorskip(name)
    torch.manual_seed(0)
    torch.save(checkpoint(), path := tmp_path / "random.ckpt")
    random = np.random.default_rng(0)
    X = pd.DataFrame(
        {
            "size": [np.nan, *random.normal(size=59)],
            "town": pd.Categorical(random.choice(["a", "b", "c"], 60)),
        }
    )
    model = Regressor(name, {"checkpoint": str(path)}, calibrate=False, bounds=None).fit(
        X, random.normal(100, 5, 60)
    )
    method = model.model_.predictor.method
    theirs = method.models[0].model.predict(method.columns.frame(model._features(X)[:]), output_type="median")
    np.testing.assert_allclose(model.predict_distribution(X).quantile(0.5), theirs, atol=0.1)
    assert model.predict(X[:1]) == pytest.approx(model.predict(X)[0], abs=1e-3)
