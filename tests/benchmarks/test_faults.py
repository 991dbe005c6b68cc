"""Faults, with real worker processes and real signals."""

import os
import resource
import signal
import subprocess
import sys

import pandas as pd
import pytest

SIX_SPLITS = ("--splits", "0-5", "--jobs", "1")


def start_and_hold(work, *arguments):
    """A run that has stored two splits, and is in the middle of its third."""
    (work.methods / "hold").touch()
    process = work.start("linear", *SIX_SPLITS, *arguments)
    work.wait_until(
        lambda: (len(work.fits()) >= 3 and len(work.records()) == 2) or process.poll() is not None
    )
    assert process.poll() is None, process.communicate()[1]
    return process


def assert_resumes(work, undisturbed):
    (work.methods / "hold").unlink(missing_ok=True)
    assert "4 splits to run, 2 already finished" in work.run("linear", *SIX_SPLITS).stderr
    pd.testing.assert_frame_equal(work.results(), undisturbed, check_exact=True)
    assert list(work.path.rglob("*.tmp")) == []


def test_ctrl_c(work, undisturbed, inline):
    process = start_and_hold(work)
    os.killpg(process.pid, signal.SIGINT)
    messages = process.communicate()[1]
    assert process.returncode == 130
    assert "Interrupted" in messages
    assert "Traceback" not in messages
    assert_resumes(work, undisturbed)


def test_kill_9_leaves_no_worker_behind(work, undisturbed, inline):
    process = start_and_hold(work)
    process.kill()
    process.communicate()  # returns only once the worker, which shares the pipe, has gone too
    assert_resumes(work, undisturbed)


def test_kill_9_in_the_middle_of_a_write(work, undisturbed, inline):
    work.run("linear")
    program = (
        "import os, sys, pathlib; from sfumato.results.files import write_atomic;"
        "os.fsync = lambda file: os.kill(os.getpid(), 9); write_atomic(pathlib.Path(sys.argv[1]), 'half')"
    )
    assert subprocess.run([sys.executable, "-c", program, work.records()[0]]).returncode == -signal.SIGKILL
    assert len(list(work.path.rglob("*.tmp"))) == 1
    assert_resumes(work, undisturbed)


@pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="needs Linux")
def test_a_disk_that_fills_up(work, undisturbed, inline):
    process = start_and_hold(work)
    resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (200, 200))  # writes now fail part of the way
    (work.methods / "hold").unlink()
    messages = process.communicate()[1]
    assert process.returncode == 1
    assert "2.forecasts.npz" in messages
    assert "Traceback" not in messages
    assert list(work.path.rglob("*.tmp")) == []
    assert_resumes(work, undisturbed)


def test_two_runs_in_one_workdir(work, undisturbed):
    first = start_and_hold(work)
    second = work.start("linear", *SIX_SPLITS)
    work.wait_until(lambda: len(work.fits()) == 4)
    (work.methods / "hold").unlink()
    assert (first.wait(), second.wait()) == (0, 0)
    pd.testing.assert_frame_equal(work.results(), undisturbed, check_exact=True)
    assert len(work.records()) == 6


def test_faulty_methods_fail_alone_and_are_retried(work, undisturbed):
    faults = {
        "raises": ("raise KeyError('lost')", "KeyError: 'lost' (raises.py, line"),
        "exits": ("raise SystemExit(0)", "SystemExit"),
        "greedy": ("np.ones(2**55)", "out of memory"),
        "killer": ("os.kill(os.getpid(), signal.SIGKILL)", "died with SIGKILL"),
        "nan": ("y *= np.nan; X = X[:0]; y = y[:0]", "NaN"),
    }
    for name, (fault, _) in faults.items():
        work.add_linear(name, fit=f"if not (HERE / 'mended').exists(): {fault}")
    work.write("broken.py", "import absent, sfumato\n@sfumato.register('broken')\nclass Broken: ...")
    arguments = (",".join([*faults, "broken", "linear"]), "--splits", "0", "--jobs", "1")

    assert "6 splits failed" in work.run(*arguments, status=1).stderr
    pd.testing.assert_frame_equal(work.results(), undisturbed[:1], check_exact=True)
    status = work.cli("status").stdout
    for name, (_, cause) in (faults | {"broken": (None, "No module named 'absent'")}).items():
        assert cause in status.split(f"{name} on diabetes, split 0:\n")[1].splitlines()[0]

    assert "failed" in work.cli("report").stdout

    (work.methods / "mended").touch()
    work.add_linear("broken")
    assert "6 splits to run, 1 already finished" in work.run(*arguments).stderr
    assert "split 0:" not in work.cli("status").stdout


def test_fewer_splits_at_a_time_when_memory_runs_out(work):
    work.write(
        "hungry.py",
        """
        import os, torch, sfumato
        from threadpoolctl import threadpool_info
        from sfumato.methods.base import Method

        @sfumato.register("hungry")
        class Hungry(Method):
            def fit(self, X, y, seeds, progress):
                assert {torch.get_num_threads(), *(pool["num_threads"] for pool in threadpool_info())} == {1}
                if len(X) > 2:
                    raise torch.OutOfMemoryError("CUDA out of memory")
                self.y = y

            def predict(self, split, X):
                return sfumato.Samples(self.y[split][None].repeat(len(X), axis=0))
        """,
    )
    assert "trying fewer splits at a time" in work.run("hungry", "--splits", "0-3", "--jobs", "1").stderr
    assert work.results()["split"].tolist() == [0, 1, 2, 3]


def test_two_workers_give_the_scores_of_one(work, undisturbed):
    work.run("linear", "--splits", "0-5", "--jobs", "2")
    assert len({process for _, process in work.fits()}) == 2
    pd.testing.assert_frame_equal(work.results(), undisturbed, check_exact=True)
