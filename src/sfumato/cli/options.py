"""Options that several commands share."""

import ast
import os
import re
from pathlib import Path
from typing import Any

import click

MAX_JOBS = 1024
WORDS = {"true": True, "false": False, "none": None}


def _names(context: click.Context, option: click.Parameter, values: tuple[str, ...]) -> list[str]:
    """Commas part names, except within a file's path or a variant's label."""
    whole = {value for value in values if "[" in value or os.path.isfile(value)}  # noqa: PTH113 (any length)
    parts = ([value] if value in whole else value.split(",") for value in values)
    return list(dict.fromkeys(name.strip() for names in parts for name in names))


def _splits(context: click.Context, option: click.Parameter, text: str | None) -> list[int] | None:
    if text is None:
        return None
    splits: set[int] = set()
    for part in text.split(","):
        bounds = re.fullmatch(r"(\d{1,4})(?:-(\d{1,4}))?", part.strip())
        span = range(int(bounds[1]), int(bounds[2] or bounds[1]) + 1) if bounds else ()
        if not span:
            raise click.BadParameter(f"{part!r} is no split or range of splits; write 3, 0-19 or 0,2,5-7")
        splits.update(span)
    return sorted(splits)


def _overrides(context: click.Context, option: click.Parameter, pairs: tuple[str, ...]) -> dict[str, Any]:
    overrides = {}
    for pair in pairs:
        name, equals, text = (part.strip() for part in pair.partition("="))
        if not equals:
            raise click.BadParameter(f"{pair!r} must be KEY=VALUE")
        try:
            overrides[name] = ast.literal_eval(text)
        except (ValueError, SyntaxError):
            overrides[name] = WORDS.get(text.lower(), text)
    return overrides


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
    "--splits", callback=_splits, metavar="0-4", help="Which splits.  [default: all]"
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
missing_option = click.option(
    "--missing", is_flag=True, help="Do only what the reference lacks, and take the rest from there."
)
scheduler_option = click.option("--scheduler", metavar="ADDRESS", help="Send the jobs to this Dask cluster.")
reference_option = click.option(
    "--to",
    "folder",
    type=click.Path(file_okay=False, path_type=Path),
    help="The reference to update.  [default: results/reference in the workdir]",
)
