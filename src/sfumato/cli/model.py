"""`sfumato fit` and `sfumato predict`: intervals for a user's own table."""

import logging
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from sfumato.cli.options import device_option, set_option

if TYPE_CHECKING:
    import pandas as pd

log = logging.getLogger(__name__)

INPUT = click.Path(exists=True, dir_okay=False, path_type=Path)
OUTPUT = click.Path(dir_okay=False, writable=True, path_type=Path)


def _picture(context: click.Context, option: click.Parameter, path: Path | None) -> Path | None:
    if path and path.suffix.lower() not in (".png", ".pdf"):
        raise click.BadParameter("the name must end in .png or .pdf")
    return path


plot_option = click.option(
    "--plot", type=OUTPUT, callback=_picture, help="Draw a few rows' distributions in this PNG or PDF file."
)


@click.command()
@click.argument("file", type=INPUT)
@click.option(
    "--target", "targets", multiple=True, required=True, metavar="COLUMN", help="Repeat it for several."
)
@click.option("--out", type=OUTPUT, required=True, help="Where to save the model.")
@click.option(
    "--method", default="wcrps-plus", show_default=True, help="A built-in method: see `sfumato list`."
)
@set_option
@click.option("--seed", type=click.IntRange(0, 2**32 - 1), default=0, metavar="N", help="[default: 0]")
@device_option
@plot_option
def fit(
    file: Path,
    targets: tuple[str, ...],
    out: Path,
    method: str,
    overrides: dict[str, Any],
    seed: int,
    device: str | None,
    plot: Path | None,
) -> None:
    """Fit a model to a CSV file, and score it on held-out rows."""
    import pandas as pd

    from sfumato.datasets.tables import read_dataset

    if out.exists() and out.samefile(file):
        raise click.BadParameter("it would overwrite the data", param_hint="--out")
    data = read_dataset(file, list(targets))
    click.echo("\n".join(data.notes))

    from sfumato.estimator import Regressor  # after the reading, so that a bad file does not wait for torch
    from sfumato.estimator.storage import check_savable

    check_savable(method)
    out.parent.mkdir(parents=True, exist_ok=True)
    with _plain_warnings():
        model = Regressor(method, overrides, seed, device, verbose=True)
        model.fit(data.features, pd.DataFrame(data.y, columns=data.targets))
        model.model_.layout.schema = data.schema  # which also knows how the file spells numbers and dates
        model.save(out)
        click.echo(f"\n{_held_out_table(model.held_out_)}")
        log.info("Saved the model in %s.", out)
        if plot:
            from sfumato.cli.model_plot import write_plot

            write_plot(plot, model, data.features, data.y)


@click.command()
@click.argument("model_file", metavar="MODEL", type=INPUT)
@click.argument("file", type=INPUT)
@click.option(
    "--coverage", type=click.FloatRange(0, 1, min_open=True, max_open=True), default=0.9, show_default=True
)
@click.option("--raw", is_flag=True, help="Give the model's own intervals, without calibration.")
@device_option
@plot_option
def predict(
    model_file: Path, file: Path, coverage: float, raw: bool, device: str | None, plot: Path | None
) -> None:
    """Write the mean, median and interval of each row of a CSV file, as CSV."""
    from sfumato.datasets.tables import read_features
    from sfumato.estimator import load
    from sfumato.results.files import csv_text

    model = load(model_file, device)
    layout = model.model_.layout
    features, notes = read_features(file, layout.schema)
    if not layout.by_name:  # an array's columns go by position, the unused ones too
        features = features.reindex(columns=layout.names)
    for note in notes:
        log.info(note)
    with _plain_warnings():
        table = model.predict_table(features, coverage, raw)
    table.rename(columns=csv_text).to_csv(sys.stdout, index=False, lineterminator="\n")
    if plot:
        from sfumato.cli.model_plot import write_plot

        with warnings.catch_warnings(action="ignore", category=UserWarning):  # all were given above
            write_plot(plot, model, features, coverage=coverage, raw=raw)


@contextmanager
def _plain_warnings() -> Iterator[None]:
    """Show warnings without the source line that raised them."""
    with warnings.catch_warnings():
        warnings.showwarning = lambda message, *_, **__: log.warning("Warning: %s.", message)
        yield


def _held_out_table(scores: "pd.DataFrame") -> str:
    from tabulate import tabulate

    headers = ["target", "method", "CRPS", "raw coverage", "calibrated coverage", "calibrated width"]
    rows = scores.drop(columns="rows").drop_duplicates().to_numpy()  # the method may be `marginal` itself
    table = tabulate(rows, headers, floatfmt=["", "", ".4g", ".1%", ".1%", ".4g"], disable_numparse=[0])
    lines = [
        f"Scores on {scores['rows'].iloc[0]} held-out rows, which also calibrate the 90% intervals:",
        table,
    ]
    if (scores["width"] == float("inf")).any():
        lines.append(
            "These rows are too few to bound a 90% interval: predict with a lower --coverage, or --raw."
        )
    return "\n".join(lines)
