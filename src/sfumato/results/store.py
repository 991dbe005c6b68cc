"""Records, as results/runs/METHOD/DATASET/KEY/SPLIT.json, with forecasts and checkpoints."""

import logging
import re
import time
from collections import defaultdict
from pathlib import Path

from filelock import FileLock

from sfumato.results.checkpoint import Checkpoint
from sfumato.results.files import TEMPORARY, write_atomic
from sfumato.results.record import Cell, Record, digest

log = logging.getLogger(__name__)


class Store:
    """Safe to share between processes. A failure has its own file, so it never replaces a result."""

    def __init__(self, workdir: Path) -> None:
        self.root = Path(workdir) / "results" / "runs"

    def save(self, record: Record, forecasts: bytes | None = None) -> None:
        result = self._result_path(record.cell, record.split)
        failure = result.with_suffix(".failed.json")
        with self._lock():
            if forecasts:  # first, so that no record lacks them
                write_atomic(self.forecasts_path(record.cell, record.split), forecasts)
            write_atomic(failure if record.error else result, record.to_json())
            if result.exists():
                failure.unlink(missing_ok=True)

    def is_finished(self, cell: Cell, split: int) -> bool:
        """A damaged result is named and removed, so that it is redone."""
        path = self._result_path(cell, split)
        if not path.exists():
            return False
        record = _read(path)
        if record and (record.cell.key, record.split) == (cell.key, split):
            return True
        path.unlink(missing_ok=True)
        return False

    def forecasts_path(self, cell: Cell, split: int) -> Path:
        return self._folder(cell) / f"{split}.forecasts.npz"

    def save_checkpoint(self, cell: Cell, checkpoint: Checkpoint) -> None:
        with self._lock():
            write_atomic(self._checkpoint_path(cell, checkpoint.splits), checkpoint.to_bytes())

    def checkpoints(self, cell: Cell) -> list[Checkpoint]:
        """One that cannot be used is named and removed."""
        found = []
        for path in sorted(self._folder(cell).glob("*.checkpoint")):
            try:
                found.append(Checkpoint.from_bytes(path.read_bytes()))
            except FileNotFoundError:  # another run has just finished its job
                pass
            except ValueError as error:
                log.warning("%s cannot be used, as %s; its splits start again", path, error)
                path.unlink(missing_ok=True)
        return found

    def remove_checkpoint(self, cell: Cell, splits: tuple[int, ...]) -> None:
        self._checkpoint_path(cell, splits).unlink(missing_ok=True)

    def select(self, cell: Cell) -> None:
        """Make stored records of `cell` the current ones again, as when an edit is undone."""
        folder = self._folder(cell)
        if folder.exists() and any(other != folder for other in folder.parent.iterdir()):
            with self._lock():
                write_atomic(folder / "selected", str(time.time()))

    def sweep(self) -> None:
        """Remove the temporary files of killed runs."""
        with self._lock():
            for path in self.root.rglob(TEMPORARY):
                path.unlink()

    def current(self) -> list[list[Record]]:
        """Each cell's records by split, oldest cell first.

        Where a method ran on the same data under several keys, only the one last asked for counts, with
        the cells that differ from it by their seed alone.
        """
        by_key: dict[str, dict[int, Record]] = defaultdict(dict)
        for record in filter(None, map(_read, self.root.glob("*/*/*/*.json"))):
            splits = by_key[record.cell.key]
            if not record.error or record.split not in splits:
                splits[record.split] = record
        cells = [[splits[index] for index in sorted(splits)] for splits in by_key.values()]
        cells.sort(key=self._last_used)
        latest = {_place(own[0].cell): own[0].cell.seedless_key for own in cells}
        return [own for own in cells if latest[_place(own[0].cell)] == own[0].cell.seedless_key]

    def _last_used(self, records: list[Record]) -> float:
        finished = max(record.finished for record in records)
        try:
            return max(finished, float((self._folder(records[0].cell) / "selected").read_bytes()))
        except (FileNotFoundError, ValueError):
            return finished

    def _folder(self, cell: Cell) -> Path:
        return self.root / slug(cell.method) / slug(cell.dataset) / cell.key

    def _result_path(self, cell: Cell, split: int) -> Path:
        return self._folder(cell) / f"{split}.json"

    def _checkpoint_path(self, cell: Cell, splits: tuple[int, ...]) -> Path:
        return self._folder(cell) / f"{splits[0]}-{digest(splits)[:8]}.checkpoint"

    def _lock(self) -> FileLock:
        self.root.mkdir(parents=True, exist_ok=True)
        return FileLock(self.root / ".lock")


def _place(cell: Cell) -> tuple[str, str, str]:
    return cell.method, cell.dataset, cell.checksum


def slug(name: str) -> str:
    """A harmless folder name. Names may share one, as the key below it tells them apart."""
    return re.sub(r"[^A-Za-z0-9=-]+", "_", name)[:60]


def _read(path: Path) -> Record | None:
    try:
        return Record.from_json(path.read_bytes())
    except FileNotFoundError:  # another run has just replaced this failure
        return None
    except ValueError as error:
        log.warning("%s is damaged (%s); it is left out until its split is run again", path, error)
        return None
