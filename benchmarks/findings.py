"""The experiments behind docs/findings.md.

python benchmarks/findings.py [spikes] [kde] [runaway] [dropout] [ensembles] [pbp] [draws] [elsewhere]
"""

import os
from dataclasses import replace
from pathlib import Path
from typing import Any

import click
import numpy as np
import pandas as pd
import torch

from sfumato import GaussianMixture, kde
from sfumato.datasets import catalogue
from sfumato.datasets.dataset import Split
from sfumato.datasets.suite import paper_suite, shipped_suite
from sfumato.methods.base import Method
from sfumato.methods.network import FIT_SHARE
from sfumato.methods.wcrps import Wcrps, WcrpsNetwork, WcrpsSettings
from sfumato.registry.lookup import find
from sfumato.report.comparisons import bootstrap_interval, geometric_mean
from sfumato.report.scoreboard import scoreboard
from sfumato.report.sections.leaderboard import KINDS
from sfumato.results.frames import to_frame
from sfumato.results.reference import all_reference_rows
from sfumato.training import Noise, train
from sfumato.training.head import head_loss


def splits_of(name: str) -> list[Split]:
    dataset = catalogue.load(name, Path())
    return [dataset.split(index) for index in range(dataset.splits)]


def fitted(name: str, dataset: str, splits: list[Split], **settings: Any) -> Method:
    return trained(find(name).create(paper_suite().settings(name, dataset) | settings), splits)


def trained(method: Method, splits: list[Split]) -> Method:
    X, y = np.stack([split.X_train for split in splits]), np.stack([split.y_train for split in splits])
    method.fit(X, y, range(len(splits)))
    return method


def predictions(method: Method, splits: list[Split]) -> list[Any]:
    return [method.predict(index, split.X_test) for index, split in enumerate(splits)]


def nlls(laws: list[Any], splits: list[Split]) -> list[float]:
    return [-law.log_prob(split.y_test).mean() for law, split in zip(laws, splits, strict=True)]


def summary(per_split: Any) -> str:
    return f"{np.mean(per_split):.3f} ± {np.std(per_split, ddof=1) / len(per_split) ** 0.5:.3f}"


def spikes() -> None:
    splits = splits_of("wine")
    counts = [np.unique(split.y_train, return_counts=True) for split in splits]
    for sd in (1e-2, 1e-4, 1e-6):
        laws = [GaussianMixture(labels, sd, weights) for labels, weights in counts]
        print(f"wine, no features, spikes of sd {sd}: NLL {summary(nlls(laws, splits))}")


def kde_rule() -> None:
    random = np.random.default_rng(0)
    laws = {"normal": lambda *size: random.normal(size=size)}
    laws["two modes"] = lambda *size: random.choice([-2, 2], size) + 0.2 * random.normal(size=size)
    for name, draw in laws.items():
        y = draw(2000)
        scores = {n: -kde(draw(2000, n).astype(np.float32)).log_prob(y).mean() for n in (1000, 5000, 20_000)}
        print(name, {n: f"{score:.3f}" for n, score in scores.items()})
    x, weights = np.r_[random.normal(size=999), 1000], np.r_[np.ones(999), 0]
    for paper_rule in (True, False):
        print(
            f"a weightless sample, {paper_rule=}: {-kde(x, weights, paper_rule=paper_rule).log_prob(0):.2f}"
        )


def runaway() -> None:
    split = splits_of("yacht")[0]
    for draws in (2, 100):
        method = find("wcrps").create({"train_draws": draws})
        rows, _ = method.prepare(split.X_train[None], split.y_train[None], [0], len(split.y_train))
        schedule = replace(method.schedule(len(split.y_train)), epochs=300)
        train(method.network, rows, None, schedule, [0])
        losses = [
            method.network.loss(rows.x, rows.y, Noise.seeded([seed], "check")).sum().item()
            / len(split.y_train)
            for seed in range(50)
        ]
        print(f"{draws} training samples: loss {np.mean(losses):.3g} after 300 epochs")


def dropout() -> None:
    for dataset in ("yacht", "boston"):
        splits = splits_of(dataset)
        for per_tau in (False, True):
            laws = predictions(fitted("dropout", dataset, splits, network_per_tau=per_tau), splits)
            errors = np.array(
                [law.means - split.y_test[:, None] for law, split in zip(laws, splits, strict=True)]
            )
            mean, one_pass = np.sqrt((errors.mean(2) ** 2).mean(1)), np.sqrt((errors**2).mean(1)).mean(1)
            print(f"{dataset}, {per_tau=}: NLL {summary(nlls(laws, splits))}")
            print(f"  RMSE of the mean {summary(mean)}, of one pass {summary(one_pass)}")


def ensembles() -> None:
    """Needs the authors' scores for each split, as published-per-split.csv in the data mirror."""
    published = pd.read_csv(Path(os.environ["SFUMATO_DATA_MIRROR"]) / "published-per-split.csv")
    for dataset in ("boston", "concrete", "energy", "power", "wine", "yacht"):
        splits = splits_of(dataset)
        method, cut = fitted("ensembles", dataset, splits), int(FIT_SHARE * len(splits[0].y_train))
        theirs = published[(published.method == "ensembles") & (published.dataset == dataset)]
        validation = [
            split._replace(X_test=split.X_train[cut:], y_test=split.y_train[cut:]) for split in splits
        ]
        for name, rows in {"test": splits, "validation": validation}.items():
            laws = predictions(method, rows)
            errors = [
                np.sqrt(np.mean((law.mean() - own.y_test) ** 2)) for law, own in zip(laws, rows, strict=True)
            ]
            for score, ours in {"nll": nlls(laws, rows), "rmse": errors}.items():
                print(
                    f"{dataset}, {name}: {score} {summary(ours)}, r ="
                    f" {np.corrcoef(ours, theirs[score])[0, 1]:.2f}"
                )


def pbp() -> None:
    """The test scores of protein's first split as training goes on. They choose nothing."""
    split, epochs = splits_of("protein")[0], 900
    method = find("pbp-mv").create(paper_suite().settings("pbp-mv", "protein") | {"max_epochs": epochs})

    def score(done: float) -> None:
        if (epoch := round(done * epochs)) % 90 == 0:
            law = method.predict(0, split.X_test)
            rmse = np.sqrt(np.mean((law.mean() - split.y_test) ** 2))
            print(f"{epoch} epochs: NLL {nlls([law], [split])[0]:.3f}, RMSE {rmse:.3f}", flush=True)

    method.fit(split.X_train[None], split.y_train[None], [0], score)


class SeparateDraws(WcrpsNetwork):
    """Each eighth of a batch has noise draws of its own."""

    def loss(self, x: torch.Tensor, y: torch.Tensor, noise: Noise) -> torch.Tensor:
        head = self.head
        rows, draws = head.inputs(self.trunk(x[:, None]), head.draw(noise, 8 * self.settings.train_draws))
        parts = zip(*(values.tensor_split(8, 2) for values in (rows, draws, y[:, None, :, 0])), strict=True)
        return torch.stack([head_loss(a, e, head.output, head.norm, own, True).sum() for a, e, own in parts])


class WcrpsWithSeparateDraws(Wcrps):
    def build(self, init: Noise, features: int, targets: int) -> WcrpsNetwork:
        network = super().build(init, features, targets)
        return SeparateDraws(network.trunk, network.head, self.settings)


def draws() -> None:
    splits, settings = splits_of("naval"), WcrpsSettings(**paper_suite().settings("wcrps", "naval"))
    method = trained(WcrpsWithSeparateDraws(settings), splits)
    laws = predictions(method, splits)
    crps = [1e4 * law.crps(split.y_test).mean() for law, split in zip(laws, splits, strict=True)]
    print(
        f"naval: NLL {summary(nlls(laws, splits))}, CRPS × 10⁴ {summary(crps)}, epochs"
        f" {summary(method.epochs)}"
    )


def elsewhere() -> None:
    """Rows of a Markdown table, from the reference. Nothing is trained."""
    board = scoreboard(to_frame(all_reference_rows()))
    modern = board.on(shipped_suite("modern").datasets)
    groups = {"the paper's nine": (board.on(paper_suite().datasets), "crps"), "`modern`": (modern, "crps")}
    for kind in KINDS:
        names = [name for name, facts in modern.datasets.items() if facts.kind == kind]
        groups[f"of those, {kind}"] = modern.on(names), "crps"
    groups["`joint`"] = board.on(shipped_suite("joint").datasets), "energy_scaled"
    pairs = [("wcrps", "mdn"), ("wcrps", "ensembles"), ("wcrps-e", "mdn"), ("wcrps-e", "ensembles")]
    for title, (part, metric) in groups.items():
        cells = [ratio_cell(list(part.ratios(*pair, metric).values())) for pair in pairs]
        print("|", " | ".join([title, str(len(part.datasets)), *cells]), "|")
    smooth = [name for name, facts in modern.datasets.items() if facts.kind != "discrete"]
    nlls = [modern.scores(modern.methods, name, "nll") for name in smooth]
    gaps = [np.array([np.mean(own[first] - own[second]) for own in nlls]) for first, second in pairs]
    cells = [f"{np.median(gap):+.2f}, {np.sum(gap < 0)}".replace("-", "−") for gap in gaps]
    print("|", " | ".join(["NLL on `modern`, not discrete", str(len(smooth)), *cells]), "|")


def ratio_cell(ratios: list[float]) -> str:
    if not ratios:
        return "–"
    low, high = bootstrap_interval(ratios)
    return f"{geometric_mean(ratios):.2f} ({low:.2f}–{high:.2f}), {sum(ratio < 1 for ratio in ratios)}"


PARTS = {"kde": kde_rule} | {
    part.__name__: part for part in (spikes, runaway, dropout, ensembles, pbp, draws, elsewhere)
}


@click.command(help=__doc__)
@click.argument("parts", nargs=-1, type=click.Choice(list(PARTS)))
def main(parts: tuple[str, ...]) -> None:
    torch.set_num_threads(1)
    for part in parts or PARTS:
        PARTS[part]()


if __name__ == "__main__":
    main()
