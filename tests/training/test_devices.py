"""Whole jobs on a pretended GPU, and the choice of device."""

import logging
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves

from sfumato import InputError, Regressor, load
from sfumato.benchmarks import workers
from sfumato.benchmarks.execution import execute
from sfumato.benchmarks.job import Ended, Result
from sfumato.benchmarks.plan import Request, plan
from sfumato.benchmarks.schedule import schedule
from sfumato.kernels.bridge import plain_definitions
from sfumato.registry.builtin import BUILTIN
from sfumato.registry.lookup import find
from sfumato.results import environment
from sfumato.results.checkpoint import Checkpoint
from sfumato.training import checkpoint
from sfumato.training.devices import choose_device

CUDA = torch.device("cuda", 0)
SHORT = {"max_epochs": 2, "effort": 0.002, "train_draws": 4, "test_draws": 70, "validation_draws": 70}
SHORT |= {"candidates": 5, "finalists": 2, "refits": 1, "folds": 2, "heads": 2, "components": 3}


def on_gpu(tensor):
    return getattr(tensor.untyped_storage(), "on_gpu", False)


def placed(result, gpu):
    for leaf in tree_leaves(result):
        if isinstance(leaf, torch.Tensor):
            leaf.untyped_storage().on_gpu = gpu
    return result


class Generator(torch.Generator):
    def __new__(cls, device=None):
        generator = super().__new__(cls)
        generator.on_gpu = device == CUDA
        return generator


class PretendedGpu(TorchFunctionMode):
    """Computes on the CPU, but tracks where each tensor would be, and refuses what CUDA refuses."""

    def __torch_function__(self, function, types, args=(), kwargs=None):
        kwargs, name = dict(kwargs or {}), function.__name__
        tensors = [leaf for leaf in tree_leaves([args, kwargs]) if isinstance(leaf, torch.Tensor)]
        gpu = any(map(on_gpu, tensors))
        if name == "__get__":
            pretended = {"device": CUDA, "is_cpu": False, "is_cuda": True} if gpu else {}
            return pretended.get(function.__self__.__name__, function(*args))
        if name in ("to", "cpu"):
            return self.move(*args, **kwargs) if name == "to" else self.move(args[0], "cpu")
        if name in ("numpy", "__array__") and gpu and not kwargs.get("force"):
            raise TypeError("can't convert cuda:0 device type tensor to numpy")
        if name in ("_parse_to", "device", "copy_", "__set__", "_has_compatible_shallow_copy_type"):
            return function(*args, **kwargs)
        if kwargs.get("device") is not None:
            gpu, kwargs["device"] = torch.device(kwargs["device"]).type == "cuda", "cpu"
        elif name in ("__getitem__", "__setitem__"):
            assert on_gpu(args[0]) or not any(on_gpu(t) for t in tensors[1:] if name == "__getitem__")
            gpu = on_gpu(args[0])
        elif gpu and name not in ("new_tensor", "view_as", "expand_as"):
            assert all(on_gpu(t) or t.ndim == 0 for t in tensors), f"{name} mixes devices"
        if "generator" in kwargs:
            assert kwargs["generator"].on_gpu == gpu, f"{name} has the wrong generator"
        result = function(*args, **kwargs)
        return placed(result.clone() if name == "as_tensor" else result, gpu)

    @staticmethod
    def move(tensor, *targets, **options):
        gpu, dtype = on_gpu(tensor), tensor.dtype
        for target in (*targets, *options.values()):
            if isinstance(target, torch.Tensor):
                gpu, dtype = on_gpu(target), target.dtype
            elif isinstance(target, torch.dtype):
                dtype = target
            elif isinstance(target, str | torch.device):
                gpu = torch.device(target).type == "cuda"
        return placed(tensor.to(dtype, copy=gpu != on_gpu(tensor)), gpu)


@pytest.fixture
def card(monkeypatch):
    """PyTorch finds one card, which its build supports."""
    facts = {"is_available": True, "current_device": 0, "device_count": 1, "get_device_name": "Test card"}
    facts |= {"get_device_capability": (8, 9), "get_arch_list": ["sm_75", "sm_86", "sm_90a", "compute_120"]}
    for name in facts:
        monkeypatch.setattr(torch.cuda, name, lambda *args, name=name: facts[name])
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    yield facts
    environment.describe.cache_clear()


@pytest.fixture
def gpu(card, monkeypatch):
    monkeypatch.setattr(torch, "Generator", Generator)
    with plain_definitions(), PretendedGpu():
        yield


def short(name):
    return {setting: value for setting, value in SHORT.items() if setting in find(name).resolve({})}


def run(job, device):
    said = []
    execute(job, device, said.append)
    assert said[-1] == Ended()
    (record,) = (message.record for message in said if isinstance(message, Result))
    assert record.error is None
    return record, [message for message in said if isinstance(message, Checkpoint)]


def test_the_pretended_gpu_refuses_what_a_real_one_does(gpu):
    there = torch.ones(3, device="cuda")
    with pytest.raises(AssertionError, match="mixes devices"):
        there.square() + torch.ones(3)
    with pytest.raises(TypeError):
        np.asarray(there[1:])


@pytest.mark.parametrize("name", BUILTIN)
def test_a_job_never_mixes_devices_and_names_the_one_that_worked(name, gpu, monkeypatch):
    monkeypatch.setattr(checkpoint, "SECONDS_BETWEEN", 0)
    (job,) = plan(Request([name], ["diabetes"], [0], short(name)), Path())
    job = replace(
        job, dataset=replace(job.dataset, features=job.dataset.features[:40], y=job.dataset.y[:40], step=1)
    )
    record, checkpoints = run(job, "cuda")
    assert record.environment["device"] == (
        "cpu" if name in ("pbp-mv", "marginal", "boosting", "forest", "process") else "cuda"
    )
    for saved in checkpoints[:1]:
        assert run(replace(job, checkpoint=saved), "cuda")[0].scores == record.scores


@pytest.mark.parametrize(
    ("name", "targets"),
    [("wcrps-plus", 1), ("wcrps-plus", 2), ("pool", 1), ("pool", 2), ("mdn", 2), ("dropout", 2)],
)
def test_the_estimator_never_mixes_devices(name, targets, gpu, tmp_path):
    X = np.random.default_rng(0).normal(size=(30, 3))
    model = Regressor(name, short(name), device="cuda").fit(X, X[:, :targets].round(1))
    model.save(tmp_path / "model")
    again = load(tmp_path / "model", "cuda")
    np.testing.assert_allclose(again.predict_table(X, 0.5), model.predict_table(X, 0.5))
    assert np.isfinite([again.sample(X, 30).mean(), again.predict_distribution(X).std().mean()]).all()


@pytest.mark.parametrize(
    ("capability", "device"),
    [((6, 1), "cpu"), ((7, 0), "cpu"), ((7, 5), "cuda"), ((10, 0), "cpu"), ((13, 0), "cuda")],
)
def test_a_card_that_the_build_cannot_use_leaves_the_work_to_the_cpu(capability, device, card, caplog):
    card["get_device_capability"] = capability
    with caplog.at_level(logging.WARNING):
        assert choose_device(None) == device
    assert ("no code for this Test card" in caplog.text) == (device == "cpu")
    if device == "cpu":
        with pytest.raises(InputError, match="no code for this Test card"):
            choose_device("cuda")


def test_methods_without_gpu_code_fill_the_other_cores(card, monkeypatch):
    monkeypatch.setattr(workers, "cpu_count", lambda: 6)
    monkeypatch.setattr(workers.Worker, "start", lambda self, job, device: setattr(self, "job", job))
    pool, cells = (
        workers.LocalWorkers(None, None),
        plan(Request(["mdn", "wcrps", "crps", "pbp-mv"], ["diabetes"]), Path()),
    )
    for job in schedule(cells, pool):
        if pool.has_room(job):
            pool.start(job)
    running = [
        (worker.card, worker.job.entry.name == "pbp-mv", len(worker.job.splits)) for worker in pool._workers
    ]
    assert running == [("0", False, 20)] * 2 + [(None, True, 5)] * 4
