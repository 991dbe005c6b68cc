import io
import os
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from textwrap import dedent

import pandas as pd
import pytest
from click.testing import CliRunner

from sfumato.benchmarks import runner
from sfumato.benchmarks.execution import execute
from sfumato.cli import main
from sfumato.registry import plugins

# A quick method. It notes each fit in methods/fits, and from the third on waits while methods/hold exists.
LINEAR = '''
import os, signal, time
from pathlib import Path
import numpy as np
import sfumato

HERE = Path(__file__).parent

@sfumato.register({name!r})
class Linear:
    """least squares"""

    def __init__(self, seed=0, spread=1.0):
        self.seed, self.spread = seed, spread

    def fit(self, X, y):
        with (HERE / "fits").open("a") as log:
            print({name!r}, os.getpid(), sep="\\t", file=log)
        while (HERE / "hold").exists() and len((HERE / "fits").read_text().splitlines()) > 2:
            time.sleep(0.02)
        {fit}
        self.slope = np.linalg.lstsq(np.c_[X, np.ones(len(X))], y)[0]
        self.sd = self.spread * np.std(y - np.c_[X, np.ones(len(X))] @ self.slope)

    def sample(self, X, n_samples):
        noise = np.random.default_rng(self.seed).standard_normal(n_samples)
        samples = (np.c_[X, np.ones(len(X))] @ self.slope)[:, None] + self.sd * noise
        return {sample}
'''


class Workdir:
    def __init__(self, path):
        self.path = path
        self.methods = path / "methods"
        self.methods.mkdir(parents=True)
        self.processes = []

    def write(self, file, source):
        (self.methods / file).write_text(dedent(source))

    def add_linear(self, name="linear", fit="pass", sample="samples", file=None):
        self.write(file or f"{name}.py", LINEAR.format(name=name, fit=fit, sample=sample))

    def cli(self, *arguments, status=0):
        result = CliRunner().invoke(main, [*arguments, "--workdir", str(self.path)], catch_exceptions=False)
        assert status in (None, result.exit_code), result.output
        return result

    def run(self, methods, *arguments, status=0):
        return self.cli(*self.run_arguments(methods, *arguments), status=status)

    def start(self, methods, *arguments):
        """The command as a process in a group of its own, as a shell would start it."""
        command = [sys.executable, "-c", "from sfumato.cli import main; main()"]
        command += [*self.run_arguments(methods, *arguments), "--workdir", str(self.path)]
        process = subprocess.Popen(command, stderr=subprocess.PIPE, text=True, start_new_session=True)
        self.processes.append(process)
        return process

    @staticmethod
    def run_arguments(methods, *arguments):
        dataset = [] if "--dataset" in arguments else ["--dataset", "diabetes"]
        splits = [] if "--splits" in arguments else ["--splits", "0-1"]
        device = [] if "--device" in arguments else ["--device", "cpu"]
        return ["run", "--method", methods, *dataset, *splits, *device, *arguments]

    def results(self):
        return pd.read_csv(io.StringIO(self.cli("results").stdout))

    def fits(self):
        """(method, process id) of every fit so far."""
        log = self.methods / "fits"
        return [tuple(line.split("\t")) for line in log.read_text().splitlines()] if log.exists() else []

    def records(self):
        return sorted(self.path.glob("results/runs/*/*/*/*.json"))

    @staticmethod
    def wait_until(condition):
        deadline = time.monotonic() + 300  # only so that a broken test ends
        while not condition():
            assert time.monotonic() < deadline
            time.sleep(0.02)


class InlineWorkers:
    """Runs jobs in the test's own process, which saves starting a worker."""

    device = "cpu"

    def __init__(self, *options):
        self.said = []

    def processors(self, device):
        return 1

    def has_room(self, job):
        return True

    def start(self, job):
        execute(job, self.device, lambda message: self.said.append((job, message)))

    def collect(self):
        said, self.said = self.said, []
        return said

    def close(self):
        pass


@pytest.fixture(autouse=True)
def own_registrations(monkeypatch):
    """What a test or an example registers would otherwise last as long as the process."""
    monkeypatch.setattr(plugins, "_registered", dict(plugins._registered))


@pytest.fixture
def work(tmp_path):
    workdir = Workdir(tmp_path / "work")
    workdir.add_linear()
    yield workdir
    for process in workdir.processes:
        if process.poll() is None:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
        process.wait()
        process.stderr.close()


@pytest.fixture
def inline(monkeypatch):
    monkeypatch.setattr(runner, "LocalWorkers", InlineWorkers)


@pytest.fixture(scope="session")
def undisturbed(tmp_path_factory):
    """The scores of `linear` on splits 0-5 of diabetes, from a local run that nothing interrupts."""
    workdir = Workdir(tmp_path_factory.mktemp("undisturbed"))
    workdir.add_linear()
    workdir.run("linear", "--splits", "0-5", "--jobs", "1")
    return workdir.results()


@pytest.fixture
def mirror():
    location = os.environ.get("SFUMATO_DATA_MIRROR", "")
    if not (location and (Path(location) / "uci").is_dir()):
        pytest.skip("needs SFUMATO_DATA_MIRROR to name a folder")
