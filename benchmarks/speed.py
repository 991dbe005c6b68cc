"""Times sfumato beside its peers, in one run and on equal threads.

python benchmarks/speed.py [epochs] [whole] [scores] [scaling] [kernels] [start] [prediction] [growth]
"""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import click
import numpy as np
import scoringrules
import torch
from estimator_speed import growth, prediction
from kernel_gains import kernels
from plain_loops import LOOPS
from tabulate import tabulate
from threadpoolctl import threadpool_limits
from timing import Row, best_time, now, our_epoch, plain_epoch
from torchnaut import crps as naut
from torchnaut import kde as naut_kde

from sfumato import kde
from sfumato.datasets import catalogue
from sfumato.datasets.suite import paper_suite
from sfumato.methods.base import Method
from sfumato.registry.lookup import find
from sfumato.scoring import crps, energy_score
from sfumato.training.devices import choose_device

SPLITS_AT_ONCE = {"yacht": 20, "boston": 20, "kin8nm": 10}  # as the runner batches them on a CPU


def training_rows(name: str, device: str) -> tuple[np.ndarray, np.ndarray]:
    dataset = catalogue.load(name, Path())
    splits = [dataset.split(index) for index in range(SPLITS_AT_ONCE[name] if device == "cpu" else 20)]
    return np.stack([split.X_train for split in splits]), np.stack([split.y_train for split in splits])


def make(method: str, dataset: str, device: str, **settings: Any) -> Method:
    return find(method).create(paper_suite().settings(method, dataset) | settings, device)


def epochs(device: str) -> Iterator[Row]:
    for dataset in ("yacht", "kin8nm"):
        X, y = training_rows(dataset, device)
        for name in LOOPS:
            ours = our_epoch(make(name, dataset, device), X, y, 10 if dataset == "yacht" else 3)
            yield (
                f"{name} epoch per split, {dataset}",
                ours,
                "plain loop",
                plain_epoch(name, X[0], y[0], device),
            )


def whole(device: str) -> Iterator[Row]:
    X, y = training_rows("boston", device)
    make("wcrps-e", "boston", device, max_epochs=2).fit(X, y, range(len(X)))
    method, start = make("wcrps-e", "boston", device), now()
    method.fit(X, y, range(len(X)))
    ours = now() - start
    theirs = plain_epoch("wcrps-e", X[0], y[0], device) * sum(method.epochs)
    yield "wcrps-e, boston to its stop", ours, f"plain loop × {sum(method.epochs)} epochs", theirs


def inputs(device: str, rows: int, samples: int, *dimensions: int) -> tuple[torch.Tensor, ...]:
    """Samples, targets, and weights with mean 1."""
    torch.manual_seed(0)
    x, y = torch.randn(rows, samples, *dimensions), torch.randn(rows, *dimensions)
    return x.to(device), y.to(device), (samples * torch.randn(rows, samples).softmax(1)).to(device)


def race(work: str, ours: Callable, peers: dict[str, Callable]) -> Row:
    times = {name: best_time(peer, 0.3) for name, peer in peers.items()}
    fastest = min(times, key=times.__getitem__)
    return work, best_time(ours, 0.3), fastest, times[fastest]


def kde_nll(x: torch.Tensor, y: torch.Tensor, w: torch.Tensor) -> torch.Tensor:
    return -kde(x, w, paper_rule=True).log_prob(y)


def scores(device: str) -> Iterator[Row]:
    for rows, samples in [(256, 1000), (16, 5000)]:
        x, y, w = inputs(device, rows, samples)
        theirs = partial(naut_kde.nll_gpu_weighted, x, w, y[:, None])
        # Its default of 16 rows at a time suits a GPU; on a CPU, fewer stay in cache.
        peer = partial(theirs, batch_size=1) if device == "cpu" else theirs
        yield race(f"KDE NLL, {rows} × {samples}", partial(kde_nll, x, y, w), {"torchnaut": peer})
    for rows, samples in [(20_000, 100), (4000, 1000)]:
        x, y, w = inputs(device, rows, samples)
        arrays, shares = (y.cpu().numpy(), x.cpu().numpy()), w.cpu().numpy() / samples
        theirs = partial(scoringrules.crps_ensemble, *arrays, backend="numba")
        peers = {"torchnaut": partial(naut.crps_loss, x, y[:, None]), "scoringrules": theirs}
        yield race(f"CRPS, {rows} × {samples}", partial(crps, x, y), peers)
        peers = {"torchnaut": partial(naut.crps_loss_weighted, x, w, y[:, None])}
        peers["scoringrules"] = partial(theirs, ens_w=shares)
        yield race(f"weighted CRPS, {rows} × {samples}", partial(crps, x, y, w), peers)
    for shape in [(1000, 100, 2), (50, 1000, 2), (100, 50, 784), (8, 500, 784)]:
        x, y, _ = inputs(device, *shape)
        peers = {"torchnaut": partial(naut.crps_loss_mv, x, y)}
        peers["scoringrules"] = partial(
            scoringrules.es_ensemble, y.cpu().numpy(), x.cpu().numpy(), backend="numba"
        )
        yield race(f"energy score, {' × '.join(map(str, shape))}", partial(energy_score, x, y), peers)


def scaling(device: str) -> Iterator[Row]:
    """The ratio is the growth in time."""
    works = {"CRPS": crps, "KDE NLL": kde_nll}
    for name, work in works.items():
        sizes = [(4000, 1000), (40_000, 1000), (4000, 10_000)]
        base, rows, samples = (best_time(partial(work, *inputs(device, *size)), 0.3) for size in sizes)
        yield f"{name}, 4000 × 1000", base, "10 × the rows", rows
        yield f"{name}, 4000 × 1000", base, "10 × the samples", samples
    X, y = (values[:2] for values in training_rows("kin8nm", device))

    def epoch(rows: int, **settings: int) -> float:
        return our_epoch(make("wcrps-e", "kin8nm", device, **settings), X[:, :rows], y[:, :rows], 2)

    base = epoch(700)
    yield "wcrps-e epoch, 700 rows", base, "10 × the rows", epoch(7000)
    yield (
        "wcrps-e epoch, 700 rows",
        base,
        "10 × the samples",
        epoch(700, train_draws=1000, validation_draws=2000),
    )


def start(device: str) -> Iterator[Row]:
    command = str(Path(sys.executable).with_name("sfumato"))

    def run(*arguments: str, **environment: str) -> float:
        begin = time.perf_counter()
        subprocess.run([command, *arguments], env=os.environ | environment, capture_output=True, check=True)
        return time.perf_counter() - begin

    for argument in ("--help", "list"):
        yield f"sfumato {argument}", min(run(argument) for _ in range(3)), "the limit", 0.5
    with tempfile.TemporaryDirectory() as folder:
        job = ("run", "--method", "wcrps-e", "--dataset", "yacht", "--splits", "0", "--device", device)
        cold, warm = (
            run(*job, "--workdir", f"{folder}/{name}", NUMBA_CACHE_DIR=f"{folder}/numba") for name in "ab"
        )
    yield "compiling, once, for wcrps-e on one split of yacht", cold - warm, "that command, warm", warm


PARTS = {part.__name__: part for part in (epochs, whole, scores, scaling, kernels, start, prediction, growth)}


@click.command(help=__doc__)
@click.argument("parts", nargs=-1, type=click.Choice(list(PARTS)))
@click.option("--threads", default=1, help="For both sides. The runner gives each job one.")
@click.option("--device", type=click.Choice(["cpu", "cuda"]))
def main(parts: tuple[str, ...], threads: int, device: str | None) -> None:
    torch.set_num_threads(threads)
    headers = ["work", "sfumato, ms", "against", "its ms", "ratio"]
    with threadpool_limits(threads):
        for part in parts or PARTS:
            rows = PARTS[part](choose_device(device))
            table = [
                (work, 1000 * ours, peer, 1000 * theirs, theirs / ours) for work, ours, peer, theirs in rows
            ]
            click.echo(tabulate(table, headers, "pipe", floatfmt=("", ",.2f", "", ",.1f", ".1f")) + "\n")


if __name__ == "__main__":
    main()
