"""What the GPU path needs of the plain definitions, checked without a GPU."""

import gc
from itertools import cycle, product
from unittest.mock import MagicMock, Mock

import numpy as np
import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode

from sfumato.datasets.suite import paper_suite
from sfumato.datasets.uci import UCI
from sfumato.methods.plus import recipe
from sfumato.methods.plus.network import PlusNetwork
from sfumato.registry.lookup import find
from sfumato.training import Noise, compiled, head, loop
from sfumato.training.adamw import start_moments
from sfumato.training.graphs import GraphedStep


@pytest.mark.parametrize("targets", [1, 2])
@pytest.mark.parametrize(
    "name", ["wcrps-e", "crps", "wcrps-lmh", "ensembles", "mdn", "mdn-bnn", "dropout", "wcrps-plus"]
)
def test_a_step_reads_nothing_back_from_the_device(name, targets, monkeypatch):
    """A CUDA graph cannot wait for values. Meta tensors have none, so any attempt raises."""
    monkeypatch.setattr(
        compiled._Compiled, "__call__", lambda self, inputs, *rest: self._plain(*inputs, *rest)
    )
    entry, random = find(name), np.random.default_rng(0)
    if targets > 1 and not entry.several_targets:
        pytest.skip("it takes one target")
    method = entry.create({"effort": 0.001} if name == "wcrps-plus" else {"max_epochs": 1})
    method.fit(random.normal(size=(1, 20, 3)), random.normal(size=(1, 20, targets)), [0])
    network = getattr(method, "parts", [method])[0].network.to("meta")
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


@pytest.fixture
def compiler(monkeypatch):
    """Counts the graphs that Dynamo makes, with its real guards, and runs them as they are."""
    graphs, real = [], torch.compile

    def backend(graph, inputs):
        graphs.append(graph)
        return graph.forward

    monkeypatch.setattr(torch, "compile", lambda *args, **options: real(*args, **options, backend=backend))
    monkeypatch.setattr(compiled.log, "warning", lambda *args: pytest.fail(str(args)))
    forget_compilations()
    yield graphs
    forget_compilations()


def forget_compilations():
    for found in gc.get_objects():
        if type(found) is compiled._Compiled:
            found._graphs.cache_clear()
            found._failed = False
    torch._dynamo.reset()


def test_the_whole_paper_needs_few_graphs(compiler):
    """Every dataset's batches, validation rows and test rows, as the stack shrinks."""
    for name, (dataset, spec) in product(["wcrps", "wcrps-e", "mdn-bnn"], UCI.items()):
        method, rows = find(name).create(paper_suite().settings(name, dataset)), round(0.9 * spec.rows)
        for splits in (spec.splits, 2, 1):
            network = method.build(Noise.seeded(range(splits), "test"), spec.features, 1).to("meta")
            noise = Noise.seeded(range(splits), "test", "meta")
            for size in set(method.schedule(rows).batch_sizes):
                x, y = (torch.empty(splits, size, width, device="meta") for width in (spec.features, 1))
                network.gradients(list(network.parameters()), x, y, noise)
            if name != "mdn-bnn":
                for size, draws in product([rows // 5, 1], [method.settings.validation_draws, 1000]):
                    with torch.no_grad():
                        network(torch.empty(splits, size, spec.features, device="meta"), noise, draws)
    assert len(compiler) == 3  # the noise, the head, and the head's gradients


def test_wcrps_plus_needs_few_graphs(compiler):
    for spec, count in zip(UCI.values(), cycle([24, 7, 1])):
        init, candidates = Noise.seeded(range(count), "test"), recipe.CANDIDATES[:1] * count
        network = PlusNetwork(init, candidates, spec.features, 1, recipe.widths(spec.rows), True).to("meta")
        for size in set(recipe.schedule(spec.rows, 1, True).batch_sizes):
            x, y = (torch.empty(count, size, width, device="meta") for width in (spec.features, 1))
            network.gradients(list(network.parameters()), x, y, Noise.seeded(range(count), "test", "meta"))
    assert len(compiler) == 7  # the noise; with their gradients, the loss and heads of two widths


def head_inputs(device, rows=4, draws=5, width=7):
    shapes = [(rows, width), (draws, width), (width, 2), (2,), (width,), (width,)]
    return [torch.randn(2, 3, *shape, device=device, requires_grad=True) for shape in shapes]


def test_the_head_keeps_only_its_inputs_and_works_in_bounded_memory(compiler, monkeypatch):
    monkeypatch.setattr(compiled.log, "warning", Mock())
    monkeypatch.setattr(torch, "compile", Mock(side_effect=RuntimeError("no compiler")))
    sizes, saved = [], []

    class Watch(TorchDispatchMode):
        def __torch_dispatch__(self, function, types, args=(), kwargs=None):
            result = function(*args, **kwargs or {})
            sizes.append(result.numel() if isinstance(result, torch.Tensor) else 0)
            return result

    inputs = head_inputs("meta", rows=4000, draws=1000, width=50)
    with Watch():
        with torch.autograd.graph.saved_tensors_hooks(lambda t: saved.append(t.numel()) or t, lambda t: t):
            out = head._two_outputs(*inputs)
        torch.autograd.grad(out.sum(), inputs)
    assert sum(saved) < out.numel()
    assert max(sizes) <= 2 * head.MAX_ACTIVATIONS < out.numel() * 50 / 10


@pytest.mark.parametrize("works", [True, False])
def test_values_and_gradients_are_the_plain_ones_whether_or_not_the_compiler_works(
    works, compiler, monkeypatch
):
    warnings = []
    monkeypatch.setattr(compiled.log, "warning", lambda *args: warnings.append(args))
    if not works:
        monkeypatch.setattr(
            torch, "compile", lambda *args, **options: Mock(side_effect=RuntimeError("no g++"))
        )
    plain, inputs = head._of_networks.__wrapped__, [part.flatten(0, 1) for part in head_inputs("cpu")]
    expected, slopes = torch.func.vjp(plain, *inputs)
    monkeypatch.setattr(torch.Tensor, "is_cpu", property(lambda self: False), raising=False)
    for _ in range(2):
        out = head._of_networks(*inputs)
        torch.testing.assert_close(out, expected)
        torch.testing.assert_close(torch.autograd.grad(out, inputs, expected), slopes(expected))
    assert (len(compiler), len(warnings)) == ((2, 0) if works else (0, 2))


def test_the_collector_is_paused_during_capture_alone(monkeypatch):
    for name in ("device", "graph", "CUDAGraph", "Stream", "stream", "current_stream"):
        monkeypatch.setattr(torch.cuda, name, MagicMock())
    collecting = []
    step = GraphedStep(lambda x: collecting.append(gc.isenabled()))
    for _ in range(6):
        step(torch.zeros(2))
    assert collecting == [True, True, True, False]
    assert gc.isenabled()
