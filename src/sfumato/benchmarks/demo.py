"""The demo's runs: the paper's methods on two small problems, one of them with a known density."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from sfumato.benchmarks.job import Job
from sfumato.benchmarks.plan import Request, plan
from sfumato.datasets.generated import bimodal_law
from sfumato.datasets.suite import Rule, Suite, paper_suite
from sfumato.forecasts.distributions import GaussianMixture
from sfumato.registry.entry import Entry
from sfumato.results.store import Store

SPLITS = range(3)
TRUTH = "true density"
# Shorter than the paper's schedule, which is too long a wait for a first look.
BRIEF = {"learning_rate": 0.01, "batch_size": 48, "patience": 20, "max_epochs": 100}


class TrueDensity:
    """The law that made the bimodal data. No method can expect a better score."""

    def fit(self, X: np.ndarray, y: np.ndarray) -> None:
        pass

    def predict_distribution(self, X: np.ndarray) -> GaussianMixture:
        return GaussianMixture(*bimodal_law(X))


def demo_cells(methods: Sequence[str], workdir: Path) -> list[Job]:
    truth = Entry(TRUTH, "", "the demo", TrueDensity)
    datasets = ["diabetes", "bimodal"]
    suite = Suite(rules=[Rule(BRIEF, {}, ["ensembles", "mdn", "mdn-bnn", "wcrps", "wcrps-e"], datasets)])
    jobs = [
        *plan(Request(methods or paper_suite().methods, datasets, SPLITS, suite=suite), workdir),
        *plan(Request([truth], ["bimodal"], SPLITS), workdir),
    ]
    # These few splits are the whole demo, so its cells are not partial.
    return [replace(job, cell=replace(job.cell, method=job.entry.name, splits=len(SPLITS))) for job in jobs]


def predicted_densities(cells: list[Job], store: Store) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """The true densities [P, G] at the bimodal problem's probe, and each method's from its first split."""
    stored = {records[0].cell.key: records[0].densities for records in store.current()}
    densities = {job.cell.method: np.array(stored[job.cell.key]) for job in cells if job.dataset.probe}
    return densities.pop(TRUTH), densities
