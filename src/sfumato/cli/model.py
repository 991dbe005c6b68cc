"""`sfumato fit` and `sfumato predict`: intervals for a user's own table."""

import logging
import re
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from sfumato.cli.options import COLUMN_OPTIONS, SPELLING_OPTIONS, device_option, reading_options, set_option
from sfumato.tables.options import Options

if TYPE_CHECKING:
    import pandas as pd

log = logging.getLogger(__name__)

INPUT = click.Path(exists=True, dir_okay=False, path_type=Path)
OUTPUT = click.Path(dir_okay=False, writable=True, path_type=Path)


def _picture(context: click.Context, option: click.Parameter, path: Path | None) -> Path | None:
    if path and path.suffix.lower() not in (".png", ".pdf"):
        raise click.BadParameter("the name must end in .png or .pdf")
    return path


def _bounds(context: click.Context, option: click.Parameter, text: str) -> Any:
    if text.lower() in ("auto", "none"):
        return "auto" if text.lower() == "auto" else None
    try:
        low, high = (float(part) if part.strip() else None for part in text.split(","))
    except ValueError:
        raise click.BadParameter(
            "write auto, none or LOW,HIGH, such as 0,100; leave an open end empty"
        ) from None
    return low, high


def _check_outputs(inputs: list[Path], **outputs: Path | None) -> None:
    taken = [path.resolve() for path in inputs]
    for option, path in outputs.items():
        if path and (path.resolve() in taken or (path.exists() and any(map(path.samefile, inputs)))):
            raise click.BadParameter("it would overwrite the data or the model", param_hint=f"--{option}")
        taken += [path.resolve()] if path else []


plot_option = click.option(
    "--plot", type=OUTPUT, callback=_picture, help="Draw a few rows' distributions in this PNG or PDF file."
)


@click.command()
@click.argument("file", type=INPUT)
@click.option(
    "--target", "targets", multiple=True, required=True, metavar="COLUMN", help="Repeat it for several."
)
@click.option("--out", type=OUTPUT, required=True, help="Where to save the model.")
@click.option("--method", default="pool", show_default=True, help="A built-in method: see `sfumato list`.")
@set_option
@click.option(
    "--bounds",
    default="auto",
    callback=_bounds,
    metavar="LOW,HIGH",
    help="What the target can be, or none.  [default: not negative, if no fitted target is]",
)
@click.option("--weight", "sample_weight", metavar="COLUMN", help="How much each row counts.")
@click.option(
    "--group",
    "groups",
    metavar="COLUMN",
    help="Patients, sites or the like, if you will predict for new ones.",
)
@click.option("--time", metavar="COLUMN", help="Dates or numbers, if you will predict later rows.")
@reading_options(COLUMN_OPTIONS + SPELLING_OPTIONS)
@click.option("--seed", type=click.IntRange(0, 2**32 - 1), default=0, metavar="N", help="[default: 0]")
@device_option
@plot_option
def fit(
    file: Path,
    targets: tuple[str, ...],
    out: Path,
    method: str,
    overrides: dict[str, Any],
    bounds: Any,
    reading: Options,
    seed: int,
    device: str | None,
    plot: Path | None,
    **roles: str | None,
) -> None:
    """Fit a model to a CSV, spreadsheet or Parquet file, and score it on held-out rows."""
    from sfumato.tables.files import read_dataset

    _check_outputs([file], out=out, plot=plot)
    data = read_dataset(file, targets, reading, {role: name for role, name in roles.items() if name})
    click.echo("\n".join(data.notes))

    from sfumato.estimator import Regressor  # after the reading, so that a bad file does not wait for torch
    from sfumato.estimator.storage import check_savable

    check_savable(method, overrides, out)
    out.parent.mkdir(parents=True, exist_ok=True)
    with _plain_warnings():
        model = Regressor(method, overrides, seed, device, verbose=True, bounds=bounds)
        model.fit(data.table, data.y_frame(), **data.roles)
        model.save(out)
        if model.members_ is not None:
            score = "CRPS" if len(targets) == 1 else "scaled energy score"
            table = model.members_.rename(columns={"score": f"out-of-fold {score}"}).rename_axis("member")
            click.echo(f"\n{table.to_markdown(tablefmt='simple', floatfmt=['', '.4g', '.0%'])}")
        click.echo(f"\n{_held_out_table(model.held_out_)}")
        log.info("Saved the model in %s.", out)
        if plot:
            from sfumato.cli.model_plot import write_plot

            with warnings.catch_warnings(action="ignore", category=UserWarning):
                write_plot(plot, model, data.table, data.y)


@click.command()
@click.argument("model_file", metavar="MODEL", type=INPUT)
@click.argument("file", type=INPUT)
@click.option(
    "--coverage", type=click.FloatRange(0, 1, min_open=True, max_open=True), default=0.9, show_default=True
)
@click.option("--raw", is_flag=True, help="Give the model's own intervals, without calibration.")
@click.option(
    "--keep", multiple=True, metavar="COLUMN", help="Copy this column, such as an id, to the output."
)
@reading_options(SPELLING_OPTIONS)
@device_option
@plot_option
def predict(
    model_file: Path,
    file: Path,
    coverage: float,
    raw: bool,
    keep: tuple[str, ...],
    reading: Options,
    device: str | None,
    plot: Path | None,
) -> None:
    """Write the mean, median and interval of each row of a file, as CSV."""
    from sfumato.estimator import load
    from sfumato.results.files import csv_text
    from sfumato.tables.files import read_features

    _check_outputs([model_file, file], plot=plot)
    model = load(model_file, device)
    said: set[str] = set()

    def say(message: str) -> None:
        """Once, although each block of a long file may give cause."""
        if (kind := re.sub(r"such as .*|\d+ (row|cell|unseen)", "", message)) not in said:
            said.add(kind)
            log.info(message)

    for block, (features, kept, notes) in enumerate(
        read_features(file, model.model_.layout.schema, reading, keep)
    ):
        with warnings.catch_warnings(record=True, action="always", category=UserWarning) as caught:
            table = model.predict_table(features, coverage, raw)
        for message in (*notes, *(f"Warning: {warning.message}." for warning in caught or ())):
            say(message)
        if clash := set(kept).intersection(table):
            raise click.BadParameter(
                f"the output has a column {clash.pop()!r} of its own", param_hint="--keep"
            )
        kept = kept.map(lambda cell: csv_text(cell) if isinstance(cell, str) else cell).convert_dtypes()
        table = kept.reset_index(drop=True).join(table).rename(columns=csv_text)
        table.to_csv(sys.stdout, header=not block, index=False, lineterminator="\n")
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
