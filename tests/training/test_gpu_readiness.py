"""What the GPU path needs of the plain definitions, checked without a GPU."""

import numpy as np
import pytest
import torch

from sfumato.methods.registry import find
from sfumato.training import Noise, head, loop, losses, noise
from sfumato.training.adamw import start_moments


@pytest.mark.parametrize("targets", [1, 2])
@pytest.mark.parametrize(
    "name", ["wcrps-e", "crps", "wcrps-lmh", "ensembles", "mdn", "mdn-bnn", "dropout", "wcrps-plus"]
)
def test_a_step_reads_nothing_back_from_the_device(name, targets):
    """A CUDA graph cannot wait for values. Meta tensors have none, so any attempt raises."""
    entry, random = find(name), np.random.default_rng(0)
    if targets > 1 and not entry.several_targets:
        pytest.skip("it takes one target")
    method = entry.create({"effort": 0.001} if name == "wcrps-plus" else {"max_epochs": 1})
    method.fit(random.normal(size=(1, 20, 3)), random.normal(size=(1, 20, targets)), [0])
    network = method.network.to("meta")
    values = list(network.parameters())
    step = loop._step_function(network, start_moments(values), clip=10.0)
    with torch.device("meta"):
        splits = len(values[0])
        inputs = (
            torch.empty(splits, 4, 3),
            torch.empty(splits, 4, targets),
            torch.empty(splits, dtype=torch.long),
        )
        coefficients = torch.empty(5)
    versions = [value._version for value in values]
    step(*inputs, coefficients)
    assert all(value._version > version for value, version in zip(values, versions, strict=True))


def test_the_compiled_functions_trace_without_a_break():
    torch.manual_seed(0)
    keys = Noise.seeded([0, 1], "test").keys()
    layer = [(2, 3, 4, 7), (2, 3, 5, 7), (2, 3, 7, 2), (2, 3, 2), (2, 3, 7), (2, 3, 7)]
    calls = {
        noise.normal: (keys, 9),
        noise.uniform: (keys, 9),
        head._two_outputs: [torch.randn(shape) for shape in layer],
        losses.paired_loss: (torch.randn(3, 2, 16, 1), torch.randn(3, 2, 16), torch.randn(3, 1)),
    }
    for function, arguments in calls.items():
        compiled = torch.compile(function.__wrapped__, dynamic=True, fullgraph=True, backend="eager")
        torch.testing.assert_close(compiled(*arguments), function(*arguments), atol=1e-4, rtol=1e-4)
