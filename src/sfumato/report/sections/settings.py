"""What seeds, tuning and swept settings did."""

import json
import re
from collections import Counter, defaultdict

from sfumato.report.catalogue import metric_info
from sfumato.report.comparisons import Estimate, estimate
from sfumato.report.digits import number
from sfumato.report.document import MISSING, Picture, Section, Table, TableCell
from sfumato.report.plots import sweep
from sfumato.report.scoreboard import Runs, Scoreboard

LEAST_VALUES = 3  # of a setting, for a plot
_SEEDS = (
    "The standard deviation between the seeds of one split, pooled over the splits, and the number of seeds."
    " Tables and tests use each split's mean, so seeds never count as further splits."
)
_TUNING = (
    "How often each candidate was chosen, on the last fifth of a split's training rows. The search is the"
    " share of the method's CPU time that choosing took; the plots against time include it."
)


def section(board: Scoreboard) -> Section:
    metrics = board.metrics if board.metrics_chosen else ["crps", "nll"]
    blocks: list[Table | Picture] = [*(_seeds(board, metric) for metric in metrics), _tuning(board)]
    files: dict[str, bytes] = {}
    for metric in metrics:
        for setting, curves in _sweeps(board, metric).items():
            stem, name = f"figures/sweep-{len(files) // 2 + 1}", metric_info(metric).title
            files |= sweep.draw(curves, setting, name, stem)
            blocks.append(
                Picture(f"{stem}.png", f"{name} against {setting}", "Mean ± standard error over splits.")
            )
    return Section("settings", "Seeds and settings", [], blocks, files=files)


def _seeds(board: Scoreboard, metric: str) -> Table:
    spread = {key: runs for key, runs in board.runs.items() if metric in runs.seed_sds and not runs.errors}
    methods, datasets = (list(dict.fromkeys(key[side] for key in spread)) for side in (0, 1))

    def cell(runs: Runs | None) -> TableCell:
        if runs is None:
            return MISSING
        return TableCell(
            number(runs.seed_sds[metric], ".3g"), f"({len({row['seed'] for row in runs.rows})} seeds)"
        )

    rows = [
        [TableCell(board.title(name)), *(cell(spread.get((m, name))) for m in methods)] for name in datasets
    ]
    heading = f"{metric_info(metric).title}: spread due to seeds"
    return Table(f"seeds-{metric}", heading, _SEEDS, ["Dataset", *map(board.title, methods)], rows)


def _tuning(board: Scoreboard) -> Table:
    rows = []
    for (method, dataset), runs in board.runs.items():
        if tuned := [row for row in runs.rows if row["tuning"]]:
            choices = Counter(
                ", ".join(f"{k}={v}" for k, v in row["tuning"]["chosen"].items()) for row in tuned
            )
            share = sum(row["tuning"]["seconds"] for row in tuned) / sum(row["cpu_seconds"] for row in tuned)
            chosen = "; ".join(f"{choice} ({times})" for choice, times in choices.most_common())
            rows.append(
                [*map(TableCell, (board.title(method), board.title(dataset), chosen, f"{min(share, 1):.0%}"))]
            )
    return Table("tuning", "Tuning", _TUNING, ["Method", "Dataset", "Chosen", "Search"], rows, text_columns=3)


def _sweeps(board: Scoreboard, metric: str) -> dict[str, sweep.Curves]:
    """By setting: the columns of one method that differ in its value alone."""
    lines: dict[tuple, dict[float, tuple[str, Estimate]]] = defaultdict(dict)
    for dataset in board.datasets:
        for method, scores in board.scores(board.methods, dataset, metric).items():
            settings = board.runs[method, dataset].rows[0]["settings"] or {}
            for name, value in settings.items():
                if type(value) in (int, float) and "seed=" not in method:
                    rest = json.dumps(settings | {name: None}, sort_keys=True)
                    lines[name, dataset, method.partition("[")[0], rest][value] = method, estimate(scores)
    sweeps: dict[str, sweep.Curves] = defaultdict(dict)
    for (name, dataset, _, _), points in lines.items():
        if len(points) >= LEAST_VALUES:
            label = max((method for method, _ in points.values()), key=len)
            label = (
                re.sub(rf"(?<=[\[,]){re.escape(name)}=[^,\]]*,?", "", label)
                .replace(",]", "]")
                .removesuffix("[]")
            )
            curve = {value: point for value, (_, point) in points.items()}
            sweeps[name].setdefault(board.title(dataset), {})[board.title(label)] = curve
    return sweeps
