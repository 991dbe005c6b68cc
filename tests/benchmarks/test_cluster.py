import json
import socket
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pandas as pd
import psutil
import pytest

from sfumato.benchmarks import cluster
from sfumato.benchmarks.plan import Request, plan
from sfumato.benchmarks.schedule import schedule

pytest.importorskip("distributed")


@pytest.fixture
def scheduler(tmp_path, work):
    """The address of a real scheduler with two worker processes, all on loopback."""
    contact = tmp_path / "scheduler.json"
    common = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    common += ["--scheduler-file", contact]
    worker = ["worker", "--nthreads", "1", "--no-nanny", "--local-directory", tmp_path]
    processes = [
        subprocess.Popen([sys.executable, "-m", "dask", *role, *common], cwd=tmp_path)
        for role in (["scheduler", "--port", "0"], worker, worker)
    ]
    try:
        work.wait_until(lambda: contact.exists() and contact.read_text().endswith("}"))
        yield json.loads(contact.read_text())["address"]
    finally:
        for process in processes:
            process.kill()
            process.wait()


def test_a_cluster_that_loses_a_worker_gives_the_local_scores(work, scheduler, undisturbed):
    (work.methods / "hold").touch()
    process = work.start("linear", "--splits", "0-5", "--scheduler", scheduler)
    work.wait_until(lambda: len({worker for _, worker in work.fits()[2:]}) == 2 or process.poll() is not None)
    (work.methods / "linear.py").unlink()  # workers must not need the file
    fitting = psutil.Process(int(work.fits()[-1][1]))
    fitting.parent().kill()  # the Dask worker
    (work.methods / "hold").unlink()
    messages = process.communicate()[1]
    assert process.returncode == 0, messages
    assert len(work.fits()) > 6
    pd.testing.assert_frame_equal(work.results(), undisturbed, check_exact=True)


def test_an_absent_scheduler_is_named(work, monkeypatch):
    monkeypatch.setattr(cluster, "CONNECT_SECONDS", 0.2)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))  # ours, and not listening
        address = f"tcp://127.0.0.1:{deaf.getsockname()[1]}"
        assert (
            f"no Dask scheduler answers at {address}"
            in work.run("linear", "--scheduler", address, status=1).stderr
        )


def test_blocks_are_sized_for_the_workers_device(scheduler):
    from distributed import Client

    def pretend_gpu():
        import torch

        torch.cuda.is_available, torch.cuda.get_arch_list = lambda: True, lambda: ["sm_90"]
        torch.cuda.current_device, torch.cuda.get_device_capability = lambda: 0, lambda card: (9, 0)

    def largest_block():
        with closing(cluster.DaskWorkers(scheduler, None, jobs=1)) as pool:
            cells = plan(Request(["wcrps-plus"], ["diabetes"]), Path())
            return max(len(job.splits) for job in schedule(cells, pool))

    with Client(scheduler, set_as_default=False) as client:
        client.wait_for_workers(2)
        assert largest_block() == 1
        client.run(pretend_gpu)
        assert largest_block() == 20
