"""An interrupted job goes on from its checkpoint, and gives the scores of an undisturbed one."""

import os
import signal
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pytest

from sfumato.benchmarks.execution import execute
from sfumato.benchmarks.job import Ended, Result
from sfumato.benchmarks.plan import Request, plan
from sfumato.results.checkpoint import Checkpoint
from sfumato.training import checkpoint, loop

EARLY_STOPS = {"max_epochs": 12, "patience": 0, "learning_rate": 0.05}
QUICK = {
    "wcrps-e": EARLY_STOPS | {"train_draws": 16, "test_draws": 40, "validation_draws": 20},
    "mdn-bnn": EARLY_STOPS | {"components": 3, "test_draws": 5},
    "dropout": {"max_epochs": 4, "test_draws": 50},
    "pbp-mv": {"max_epochs": 4},
    "wcrps-plus": {"effort": 0.005, "candidates": 2, "finalists": 1, "refits": 1, "folds": 2},
}
# wcrps-e, with a checkpoint at every epoch. It notes each epoch, and waits at the tenth while `hold` exists.
WATCHED = """
import os, time, sfumato
from pathlib import Path
from sfumato.methods.wcrps import WcrpsEnsemble
from sfumato.training import checkpoint

HERE = Path(__file__).parent

@sfumato.register("watched")
class Watched(WcrpsEnsemble):
    def fit(self, X, y, seeds, progress):
        def note(done):
            with (HERE / "fits").open("a") as log:
                print("epoch", os.getpid(), sep="\\t", file=log)
            while (HERE / "hold").exists() and len((HERE / "fits").read_text().splitlines()) == 10:
                time.sleep(0.02)

        checkpoint.SECONDS_BETWEEN = 0
        super().fit(X, y, seeds, note)
"""
ARGUMENTS = ("watched", "--jobs", "1", "--set", "max_epochs=14", "--set", "test_draws=40")


def messages(job):
    said = []
    execute(job, "cpu", said.append)
    assert said[-1] == Ended()
    return said


def outcomes(said):
    records = (message.record for message in said if isinstance(message, Result))
    return {record.split: (record.scores, record.epochs) for record in records}


@pytest.mark.parametrize("name", QUICK)
def test_resuming_repeats_no_epoch_and_changes_no_score(name, monkeypatch):
    monkeypatch.setattr(checkpoint, "SECONDS_BETWEEN", 0)
    (job,) = plan(
        Request([name], ["diabetes"], [0] if name == "wcrps-plus" else [0, 1, 2], QUICK[name]), Path()
    )
    said = messages(job)
    places = [place for place, message in enumerate(said) if isinstance(message, Checkpoint)]
    for skipped in (1, 2 * len(places) // 3, len(places)):
        before = said[: places[skipped - 1] + 1]
        after = messages(replace(job, checkpoint=before[-1], recorded=frozenset(outcomes(before))))
        assert sum(isinstance(message, Checkpoint) for message in after) == len(places) - skipped
        assert outcomes(before).keys().isdisjoint(outcomes(after))
        assert outcomes(before) | outcomes(after) == outcomes(said)


def test_a_split_is_recorded_when_it_stops(monkeypatch):
    said, run_epoch = [], loop.Trainer.run_epoch
    monkeypatch.setattr(loop.Trainer, "run_epoch", lambda self: (said.append("epoch"), run_epoch(self)))
    (job,) = plan(Request(["wcrps-e"], ["diabetes"], range(4), QUICK["wcrps-e"]), Path())
    execute(job, "cpu", said.append)
    arrivals = {m.record.epochs: said[:i].count("epoch") for i, m in enumerate(said) if isinstance(m, Result)}
    assert len(arrivals) > 1
    assert list(arrivals) == list(arrivals.values())


@pytest.fixture
def held(work):
    """A run in the middle of its tenth epoch, whose ninth is on disk."""
    work.write("watched.py", WATCHED)
    (work.methods / "hold").touch()
    process = work.start(*ARGUMENTS)

    def saved():
        return [Checkpoint.from_bytes(path.read_bytes()) for path in work.path.rglob("*.checkpoint")]

    work.wait_until(lambda: process.poll() is not None or len(work.fits()) == 10)
    assert process.poll() is None, process.communicate()[1]
    work.wait_until(lambda: [epochs_in(found) for found in saved()] == [9])
    return process


def epochs_in(found):
    states = checkpoint._Checkpoints(found.state, print).states.values()
    return next(state["trainer"]["epochs_done"] for state in states if "trainer" in state)


def assert_as_undisturbed(work, epochs):
    assert len(work.fits()) == epochs
    assert list(work.path.rglob("*.checkpoint")) == []
    resumed = work.results()
    for path in work.records():
        path.unlink()
    work.run(*ARGUMENTS)
    pd.testing.assert_frame_equal(resumed, work.results(), check_exact=True)


@pytest.fixture
def quiet_again(monkeypatch, inline):
    monkeypatch.setattr(checkpoint, "SECONDS_BETWEEN", checkpoint.SECONDS_BETWEEN)


def test_kill_9_repeats_only_the_work_since_the_checkpoint(work, held, quiet_again):
    held.kill()
    held.communicate()
    work.run(*ARGUMENTS)
    assert_as_undisturbed(work, 14 + 1)


def test_a_killed_worker_is_replaced_and_goes_on(work, held, quiet_again):
    os.kill(int(work.fits()[-1][1]), signal.SIGKILL)
    assert "going on from its checkpoint" in held.communicate()[1]
    assert held.returncode == 0
    assert_as_undisturbed(work, 14 + 1)


def test_a_damaged_checkpoint_is_named_and_ignored(work, held, quiet_again):
    held.kill()
    held.communicate()
    (path,) = work.path.rglob("*.checkpoint")
    path.write_bytes(path.read_bytes()[:-100])
    assert f"{path} cannot be used, as it is damaged" in work.run(*ARGUMENTS).stderr
    assert_as_undisturbed(work, 14 + 10)
