"""Run an experiment unless the workdir already holds its result."""

import hashlib
import logging
import time
from collections.abc import Callable
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import Any

import matplotlib

from sfumato.benchmarks.experiments import digits, paraboloid, picture
from sfumato.benchmarks.experiments.settings import Budget, DigitSettings, ParaboloidSettings, PictureSettings
from sfumato.datasets.images import fetch_mona_lisa, load_mnist, read_brightness
from sfumato.errors import InputError
from sfumato.results import figures
from sfumato.results.environment import describe
from sfumato.results.figures import Arrays, FigureResult, Recipe, Scores
from sfumato.results.reference import reference_dir
from sfumato.training.threads import one_thread_per_operation

VERSION = 1  # raise it when a change to the code changes results
DEMO_SETTINGS = {"side": 150, "steps": 1000, "batch_size": 16, "width": 64}

log = logging.getLogger(__name__)


def _mona_lisa(workdir: Path, settings: PictureSettings, device: str) -> tuple[Scores, Arrays]:
    return picture.run(read_brightness(fetch_mona_lisa(workdir), settings.side), settings, device)


def _paraboloid(workdir: Path, settings: ParaboloidSettings, device: str) -> tuple[Scores, Arrays]:
    return paraboloid.run(settings, device)


def _mnist(workdir: Path, settings: DigitSettings, device: str) -> tuple[Scores, Arrays]:
    return digits.run(*load_mnist(workdir, settings.full), settings, device)


EXPERIMENTS: dict[str, tuple[Budget, Callable[..., tuple[Scores, Arrays]]]] = {
    "mona-lisa": (PictureSettings(), _mona_lisa),
    "paraboloid": (ParaboloidSettings(), _paraboloid),
    "mnist": (DigitSettings(), _mnist),
}


def run_all(workdir: Path, device: str, from_reference: bool = False) -> list[str]:
    """Returns those that failed, as for want of their data. They do not stop the others.

    With `from_reference`, those that the reference holds are left out.
    """
    failed = []
    known = [result.recipe for result in figures.load(reference_dir() / "figures").values() if from_reference]
    for experiment, (defaults, _) in EXPERIMENTS.items():
        if Recipe(experiment, VERSION, asdict(defaults)) in known:
            continue
        try:
            run(experiment, {}, workdir, device)
        except InputError as error:
            log.error("the %s figure failed: %s", experiment, error)
            failed.append(experiment)
    return failed


def run_demo(workdir: Path, device: str) -> FigureResult:
    """The Mona Lisa experiment in small, on a portrait that ships with Matplotlib."""
    portrait = Path(matplotlib.get_data_path(), "sample_data", "grace_hopper.jpg")
    return run("mona-lisa", DEMO_SETTINGS, workdir, device, portrait)


def run(
    experiment: str, overrides: dict[str, Any], workdir: Path, device: str, image: Path | None = None
) -> FigureResult:
    """`image` takes the Mona Lisa's place. The reference never counts as work done."""
    defaults, compute = EXPERIMENTS[experiment]
    known = asdict(defaults)
    if unknown := sorted(overrides.keys() - known.keys()):
        raise InputError(f"{experiment} has no setting {unknown[0]!r}; it has {', '.join(known)}")
    settings = type(defaults)(**overrides)
    changes = ", ".join(f"{name}={value}" for name, value in asdict(settings).items() if value != known[name])
    recipe = Recipe(experiment, VERSION, asdict(settings), changes)
    if image is None:
        return _once(recipe, partial(compute, workdir, settings, device), workdir, device)
    if not isinstance(settings, PictureSettings):
        raise InputError(f"--image is for mona-lisa, not {experiment}")
    brightness = read_brightness(image, settings.side)
    recipe = replace(recipe, image=image.name, checksum=hashlib.sha256(brightness.tobytes()).hexdigest())
    return _once(recipe, partial(picture.run, brightness, settings, device), workdir, device)


def _once(
    recipe: Recipe, compute: Callable[[], tuple[Scores, Arrays]], workdir: Path, device: str
) -> FigureResult:
    folder, name = figures.own_folder(workdir), recipe.image or recipe.experiment
    folder.mkdir(parents=True, exist_ok=True)  # a workdir that cannot be written fails before the training
    stored = figures.load(folder).get(recipe.stem)
    if stored and stored.recipe == recipe:
        log.info("%s has already been trained in this workdir", name)
        return stored
    log.info("training the models for %s", name)
    environment, wall, cpu = describe(device), time.monotonic(), time.process_time()
    with one_thread_per_operation():
        scores, arrays = compute()
    costs = {"seconds": time.monotonic() - wall, "cpu_seconds": time.process_time() - cpu}
    result = FigureResult(recipe, scores, arrays, {**costs, "threads": 1, **environment})
    figures.save(result, folder)
    return result
