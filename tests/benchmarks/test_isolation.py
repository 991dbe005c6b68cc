"""Plug-ins and workers cannot harm each other, or outlive the run."""

import os
import signal
import subprocess
import sys

import psutil
import pytest

from sfumato.benchmarks import process as worker_process
from sfumato.registry.lookup import find


@pytest.mark.parametrize(
    "statement", ["from _helper import K", "from methods._helper import K", "from ._helper import K"]
)
def test_a_helper_is_importable_and_part_of_the_key(statement, work, inline):
    work.add_linear(fit=f"{statement}; self.spread = K")
    work.write("_helper.py", "from _deeper.constants import K")
    work.write("_unrelated.py", "")
    (work.methods / "_deeper").mkdir()
    widths = []
    for factor in (1, 2):
        work.write("_deeper/constants.py", f"K = {factor}")
        work.run("linear")
        widths.append(work.results().width90.mean())
    assert widths[1] == pytest.approx(2 * widths[0])
    work.write("_unrelated.py", "edited = True")
    assert "0 splits to run" in work.run("linear").stderr


def test_a_job_carries_its_helpers(work):
    work.add_linear(fit="import _helper")
    work.write("_helper.py", "")
    entry = find("linear", work.path)
    (work.methods / "_helper.py").unlink()
    entry.load()().fit([[0], [1]], [0, 1])
    assert "_helper" in sys.modules


def test_a_file_named_after_a_library_does_not_hide_it(work):
    work.add_linear(file="numpy.py", name="other")
    assert find("linear", work.path).helpers == ()


def test_a_plug_ins_global_state_reaches_no_other_method(work):
    work.add_linear(fit="import torch; torch.set_default_dtype(torch.float64); torch.set_grad_enabled(False)")
    work.run("linear,mdn", "--set", "max_epochs=1", "--jobs", "1")
    assert len(work.results()) == 4


def test_a_crash_on_import_fails_that_method_alone(work):
    work.write("bad.py", "import os, sfumato\nos.abort()\n@sfumato.register('bad')\nclass Bad: pass")
    assert "bad on diabetes: FAILED" in work.run("bad,linear", "--jobs", "1", status=1).stderr
    assert list(work.results().method) == ["linear", "linear"]


def test_a_split_that_dies_of_an_earlier_ones_leak_gets_a_new_process(work):
    work.add_linear(fit="assert not hasattr(np, 'leak') or os.abort(); np.leak = 1")
    work.run("linear", "--jobs", "1")
    assert len(work.results()) == 2


def test_a_process_that_has_grown_is_replaced(work, monkeypatch):
    monkeypatch.setattr(worker_process, "MAX_GROWTH_BYTES", 50_000_000)
    work.add_linear(fit="vars(np).setdefault('leak', []).append(np.ones(20_000_000))")
    work.run("linear", "--jobs", "1", "--splits", "0-2")
    assert len(set(work.fits())) == 2


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGKILL])
def test_workers_end_with_the_main_process(how, work):
    work.add_linear(fit="sum(range(10**12))")  # holds the interpreter's lock
    main = work.start("linear", "--jobs", "1")
    work.wait_until(work.fits)
    worker = psutil.Process(int(work.fits()[0][1]))
    main.send_signal(how)
    work.wait_until(lambda: not worker.is_running() or worker.status() == "zombie")
    assert main.wait() == -how


def test_ctrl_c_as_a_worker_starts_prints_no_traceback(work):
    main = work.start("mdn", "--jobs", "1")
    work.wait_until(lambda: len(psutil.Process(main.pid).children()) >= 3)
    os.killpg(main.pid, signal.SIGINT)
    said = main.stderr.read()
    assert "Interrupted" in said
    assert "Traceback" not in said
    assert "-00:00" not in said


def test_kernels_run_where_nothing_can_be_cached():
    code = """
import numba.core.caching as caching
caching.CacheImpl._locator_classes = []
from sfumato.scoring import crps
print(crps([0.0, 2.0], 1.0))
"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "0.5\n"


def test_a_missing_package_is_named(work, monkeypatch):
    monkeypatch.setitem(sys.modules, "catboost", None)
    monkeypatch.delitem(sys.modules, "sfumato.methods.peers.catboost", raising=False)
    assert "pip install catboost" in work.run("catboost", status=1).stderr
