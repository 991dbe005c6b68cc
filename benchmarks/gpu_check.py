"""Checks that a GPU gives the CPU's scores, resumes after a kill, and is fast. Needs no network.

Without a GPU it rehearses on the CPU, where the plain definitions stand in for the GPU's code.
"""

import json
import logging
import os
import resource
import subprocess
import sys
import tempfile
import time
import traceback
from collections.abc import Iterator
from contextlib import nullcontext
from pathlib import Path

import click
import numpy as np
import torch
from plain_loops import LOOPS
from tabulate import tabulate
from timing import our_epoch, plain_epoch

from sfumato.benchmarks.execution import execute
from sfumato.benchmarks.job import Ended, Job, Message, Result
from sfumato.benchmarks.plan import Request, plan
from sfumato.datasets.uci import UCI
from sfumato.kernels.bridge import plain_definitions
from sfumato.registry.builtin import BUILTIN
from sfumato.registry.lookup import find
from sfumato.results.environment import describe
from sfumato.results.store import Store
from sfumato.training.devices import choose_device

Row = dict[str, object]  # with "passed", if it can fail

SHORT = {"max_epochs": 3, "effort": 0.01, "test_draws": 100, "validation_draws": 20, "train_draws": 16}
TOLERANCE = (
    0.02  # of the CRPS and RMSE, and nats of NLL. Both sides draw the same noise, so only rounding differs
)
SECONDS = 540  # after which no further row is started


def agreement(device: str) -> Iterator[Row]:
    """Short runs on two splits of diabetes: the CPU's scores, then the device's."""
    for name in BUILTIN:
        settings = {key: value for key, value in SHORT.items() if key in find(name).resolve({})}
        (job,) = plan(Request([name], ["diabetes"], [0, 1], settings), Path())
        expected = mean_scores(job, "cpu")
        with plain_definitions() if device == "cpu" else nullcontext():
            found = mean_scores(job, device)
        shown = {score: f"{expected[score]:.4f}, {found[score]:.4f}" for score in expected}
        gaps = [
            abs(found[score] - value) / (1 if score == "nll" else value) for score, value in expected.items()
        ]
        yield {"method": name, **shown, "passed": max(gaps) <= TOLERANCE}


def mean_scores(job: Job, device: str) -> dict[str, float]:
    said: list[Message] = []
    execute(job, device, said.append)
    records = [message.record for message in said if isinstance(message, Result)]
    for ending in [*records, *(message for message in said if isinstance(message, Ended))]:
        if ending.error:
            raise RuntimeError(f"{job.cell.method} on {device}: {ending.error}")
    return {score: np.mean([r.scores[score] for r in records]) for score in ("nll", "rmse", "crps")}


def resumption(device: str) -> Iterator[Row]:
    """A wcrps-e job, killed at its first checkpoint and started again, beside an undisturbed one."""
    command = [sys.executable, "-c", "from sfumato.cli import main; main()", "run", "--device", device]
    command += ["--method", "wcrps-e", "--dataset", "diabetes", "--splits", "0-3", "--jobs", "1"]
    command += ["--set", "max_epochs=40", "--workdir"]
    options = {"env": os.environ | {"SFUMATO_CHECKPOINT_SECONDS": "0.1"}, "stderr": subprocess.DEVNULL}
    with tempfile.TemporaryDirectory() as killed, tempfile.TemporaryDirectory() as whole:
        with subprocess.Popen([*command, killed], **options) as process:
            while process.poll() is None and not any(Path(killed).rglob("*.checkpoint")):
                time.sleep(0.01)
            process.kill()
        interrupted = any(Path(killed).rglob("*.checkpoint"))
        for workdir in (killed, whole):
            subprocess.run([*command, workdir], check=True, timeout=SECONDS / 3, **options)
        resumed, undisturbed = (
            np.array([record.scores["crps"] for record in Store(Path(workdir)).current()[0]])
            for workdir in (killed, whole)
        )
    gap = np.abs(resumed / undisturbed - 1).max()
    allowed = 0 if device == "cpu" else TOLERANCE
    yield {
        "interrupted": interrupted,
        "largest change in CRPS": gap,
        "passed": interrupted and gap <= allowed,
    }


def speed(device: str) -> Iterator[Row]:
    """Milliseconds per epoch and split, on random data of two datasets' shapes, beside one-split loops."""
    random, splits = np.random.default_rng(0), 20 if device == "cuda" else 2
    for dataset in ("yacht", "kin8nm"):
        X = random.normal(size=(splits, round(0.9 * UCI[dataset].rows), UCI[dataset].features))
        y = np.sin(X).sum(-1) + random.normal(size=X.shape[:2])
        for name in LOOPS:
            if device == "cuda":
                torch.cuda.reset_peak_memory_stats()
            ours = our_epoch(find(name).create({}, device), X, y, 5 if device == "cuda" else 2)
            memory = (
                {"peak GPU memory, MB": torch.cuda.max_memory_allocated() >> 20} if device == "cuda" else {}
            )
            theirs = plain_epoch(name, X[0], y[0], device)
            times = {"sfumato": 1000 * ours, "plain loop": 1000 * theirs, "ratio": theirs / ours}
            yield {"method": name, "shape": dataset, **times, **memory}


@click.command(help=__doc__)
@click.option("--device", type=click.Choice(["cpu", "cuda"]))
@click.option(
    "--out", type=click.Path(dir_okay=False, path_type=Path), default="gpu-check.md", show_default=True
)
def main(device: str | None, out: Path) -> None:
    device, start, passed = choose_device(device), time.monotonic(), True
    torch.set_num_threads(1)
    with out.open("w", encoding="utf-8") as file:

        def say(text: str) -> None:
            click.echo(f"{text}\n")
            print(f"{text}\n", file=file, flush=True)  # so that a crash leaves what came before

        logging.getLogger("sfumato").addHandler(logging.StreamHandler(file))
        logging.getLogger("sfumato").addHandler(logging.StreamHandler())
        say("# GPU check" if device == "cuda" else "# GPU check: a rehearsal on the CPU")
        say(f"```\n{json.dumps(describe(device) | {'cuda': torch.version.cuda}, indent=1)}\n```")
        for part in (agreement, resumption, speed):
            say(f"## {part.__name__.title()}\n\n{part.__doc__}")
            rows = []
            try:
                for row in part(device):
                    rows.append(row)
                    if time.monotonic() > start + SECONDS:
                        raise TimeoutError(f"the check has passed {SECONDS} s")
            except Exception:
                say(f"```\n{traceback.format_exc()}```")
                passed = False
            texts = [
                {key: f"{v:,.3f}" if isinstance(v, float) else str(v) for key, v in r.items()} for r in rows
            ]
            say(tabulate(texts, "keys", "pipe", disable_numparse=True))
            passed &= all(row.get("passed", True) for row in rows)
        memory = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> (
            20 if sys.platform == "darwin" else 10
        )
        verdict = "Passed" if passed else "FAILED"
        say(f"**{verdict}** in {time.monotonic() - start:.0f} s. Peak RAM: {memory} MB.")
    click.echo(f"This report is in {out}", err=True)
    sys.exit(not passed)


if __name__ == "__main__":
    main()
