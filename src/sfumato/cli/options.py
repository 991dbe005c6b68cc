"""Options that several commands share."""

import ast
import functools
import os
import re
from collections.abc import Callable
from itertools import accumulate, pairwise
from pathlib import Path
from typing import Any

import click

from sfumato.datasets.request import DataOptions
from sfumato.tables.options import Options

MAX_JOBS = 1024
TYPES = ("number", "category", "date", "time")
WORDS = {"true": True, "false": False, "none": None}


def _names(context: click.Context, option: click.Parameter, values: tuple[str, ...]) -> list[str]:
    """Commas part names, except within a file's path or a variant's label."""
    parts = ([value] if os.path.isfile(value) else _split(value) for value in values)  # noqa: PTH113 (any length)
    return list(dict.fromkeys(name.strip() for names in parts for name in names))


def _split(text: str) -> list[str]:
    """At the commas outside brackets."""
    depths = accumulate((character == "[") - (character == "]") for character in text)
    cuts = [at for at, depth in enumerate(depths) if text[at] == "," and depth == 0]
    return [text[start + 1 : end] for start, end in pairwise([-1, *cuts, len(text)])]


def _numbers(context: click.Context, option: click.Parameter, text: str | None) -> list[int] | None:
    if text is None:
        return None
    numbers: set[int] = set()
    for part in text.split(","):
        bounds = re.fullmatch(r"(\d{1,20})(?:-(\d{1,10}))?", part.strip())
        span = range(int(bounds[1]), int(bounds[2] or bounds[1]) + 1) if bounds else ()
        if not 0 < len(span) <= 10_000:
            raise click.BadParameter(f"{part!r} is no number or range; write 3, 0-19 or 0,2,5-7")
        numbers.update(span)
    return sorted(numbers)


def _value(text: str) -> Any:
    try:
        return ast.literal_eval(text)
    except (ValueError, SyntaxError):
        return (
            tuple(_value(part.strip()) for part in text.split(","))
            if "," in text
            else WORDS.get(text.lower(), text)
        )


def pairs(context: click.Context, option: click.Parameter, given: tuple[str, ...]) -> dict[str, str]:
    texts = {}
    for pair in given:
        # A name may hold a variant's label, with equals signs of its own.
        if not (found := re.fullmatch(r"((?:[^=\[]|\[[^\]]*\])+)=(.*)", pair, re.DOTALL)):
            raise click.BadParameter(f"{pair!r} must be {option.metavar}")
        if (name := found[1].strip()) in texts:
            raise click.BadParameter(f"{name} is set twice")
        texts[name] = found[2].strip()
    return texts


def _overrides(context: click.Context, option: click.Parameter, given: tuple[str, ...]) -> dict[str, Any]:
    return {name: _value(text) for name, text in pairs(context, option, given).items()}


def _grid(context: click.Context, option: click.Parameter, given: tuple[str, ...]) -> dict[str, Any]:
    grid = _overrides(context, option, given)
    if single := [name for name, values in grid.items() if not isinstance(values, tuple | list)]:
        raise click.BadParameter(f"give {single[0]} two or more values to choose from, with commas between")
    return {name: {"tune": list(values)} for name, values in grid.items()}


def _types(context: click.Context, option: click.Parameter, given: tuple[str, ...]) -> dict[str, str]:
    types: dict[str, str] = {}
    for name, _, kind in (pair.rpartition("=") for pair in given):
        if not name or kind.lower() not in TYPES:
            raise click.BadParameter(f"write COLUMN=TYPE, with one of {', '.join(TYPES)} as the type")
        if types.setdefault(name, kind.lower()) != kind.lower():
            raise click.BadParameter(f"{name} is given two types")
    return types


SPELLING_OPTIONS = [
    click.option("--missing", multiple=True, metavar="TEXT", help="A cell that stands for a gap."),
    click.option(
        "--decimal", type=click.Choice([".", ","]), help="The decimal mark.  [default: as the file shows]"
    ),
    click.option("--day-first/--month-first", default=None, help="How to read 01/02/2024."),
    click.option("--sheet", metavar="NAME", help="Of a spreadsheet.  [default: the first]"),
]
COLUMN_OPTIONS = [
    click.option("--drop", multiple=True, metavar="COLUMN", help="Leave this column out."),
    click.option(
        "--type",
        "types",
        multiple=True,
        callback=_types,
        metavar="COLUMN=TYPE",
        help=f"One of {', '.join(TYPES)}.",
    ),
]


def reading_options(declared: list[Callable]) -> Callable[[Callable], Callable]:
    """Adds these options to a command, which gets them as one argument, `reading`."""

    def decorate(command: Callable) -> Callable:
        @functools.wraps(command)
        def with_reading(**given: Any) -> Any:
            own = {name: given.pop(name) for name in vars(Options()) if name in given}
            return command(reading=Options(**own), **given)

        return functools.reduce(lambda wrapped, option: option(wrapped), reversed(declared), with_reading)

    return decorate


SPLITTING_OPTIONS = [
    click.option("--target", "targets", multiple=True, metavar="COLUMN", help="What to predict in a file."),
    click.option(
        "--folds", type=click.IntRange(2, 1000), metavar="K", help="K folds, in place of the usual splits."
    ),
    click.option("--group", metavar="COLUMN", help="Keep the rows of each group in one fold."),
    click.option("--time", metavar="COLUMN", help="Test later rows, and train on earlier ones."),
    click.option(
        "--gap",
        type=click.FloatRange(0),
        default=0,
        metavar="T",
        help="Time left out before the test rows; days, for dates.",
    ),
    click.option("--split-column", metavar="COLUMN", help="Your own splits: train and test, or fold labels."),
]


def data_options(command: Callable) -> Callable:
    """Adds the options that choose, read and split datasets. The command gets the last two as `data`."""

    @functools.wraps(command)
    def with_data(**given: Any) -> Any:
        own = {name: given.pop(name) for name in vars(DataOptions())}
        return command(data=DataOptions(**own), **given)

    declared = [
        datasets_option,
        suite_option,
        splits_option,
        *SPLITTING_OPTIONS,
        *COLUMN_OPTIONS,
        *SPELLING_OPTIONS,
    ]
    return reading_options(declared)(with_data)


def _suite(context: click.Context, option: click.Parameter, name: str | None) -> Any:
    from sfumato.datasets.suite import Suite, find_suite

    return find_suite(name) if name and not context.resilient_parsing else Suite()


suite_option = click.option(
    "--suite", callback=_suite, metavar="NAME", help="modern, joint, develop, paper, or a TOML file."
)
seeds_option = click.option(
    "--seed",
    "seeds",
    default="0",
    callback=_numbers,
    metavar="0-4",
    help="Several are averaged in one column.  [default: 0]",
)
tune_option = click.option(
    "--tune",
    "grid",
    multiple=True,
    callback=_grid,
    metavar="KEY=A,B,C",
    help="Choose a setting for each split, on its training rows.",
)
workdir_option = click.option(
    "--workdir",
    type=click.Path(file_okay=False, path_type=Path),
    default=".",
    help="Folder that holds datasets/, methods/, results/ and report/.  [default: .]",
)
device_option = click.option(
    "--device", type=click.Choice(["cpu", "cuda"]), help="Where to train.  [default: a GPU if there is one]"
)
methods_option = click.option(
    "--method", "methods", multiple=True, callback=_names, metavar="M[,M]", help="See `sfumato list`."
)
datasets_option = click.option(
    "--dataset", "datasets", multiple=True, callback=_names, metavar="D[,D]", help="See `sfumato list`."
)
splits_option = click.option(
    "--splits", callback=_numbers, metavar="0-4", help="Which splits.  [default: all]"
)
set_option = click.option(
    "--set", "overrides", multiple=True, callback=_overrides, metavar="KEY=VALUE", help="Change a setting."
)
jobs_option = click.option(
    "--jobs",
    type=click.IntRange(1, MAX_JOBS),
    metavar="N",
    help="Jobs at a time, of one thread each.  [default: the usable cores, with 2 on each GPU]",
)
from_reference_option = click.option(
    "--from-reference", is_flag=True, help="Do only what the reference lacks, and take the rest from there."
)
scheduler_option = click.option("--scheduler", metavar="ADDRESS", help="Send the jobs to this Dask cluster.")
reference_option = click.option(
    "--to",
    "folder",
    type=click.Path(file_okay=False, path_type=Path),
    help="The reference to update.  [default: results/reference in the workdir]",
)
