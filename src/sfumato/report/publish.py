"""Put a report's files in place of the last report's, and touch no other file."""

from collections.abc import Iterable, Mapping
from pathlib import Path

from sfumato.errors import InputError
from sfumato.results.files import TEMPORARY, write_atomic

MANIFEST = "generated-files.txt"


def publish(folder: Path, files: Mapping[str, bytes]) -> None:
    """Each file is replaced atomically. The manifest lists the files that are ours to replace or remove."""
    manifest = folder / MANIFEST
    ours = set(manifest.read_text(encoding="utf-8").splitlines()) if manifest.exists() else set()
    present = {path.relative_to(folder).as_posix(): path for path in folder.rglob("*") if path.is_file()}
    changed = [name for name in files if name not in present or present[name].read_bytes() != files[name]]
    for name in changed:
        if name in present and name not in ours:
            raise InputError(
                f"{present[name]} was not written by sfumato, and the report would replace it;"
                " move it, or choose another --workdir"
            )
    # Listed before they are written, so that an interrupted report is tidied by the next one.
    write_atomic(manifest, _listing([*ours, *files]))
    for name in changed:
        write_atomic(folder / name, files[name])
    for name, path in present.items():
        if name not in files and (name in ours or path.match(TEMPORARY)):
            path.unlink()
    write_atomic(manifest, _listing(files))


def _listing(names: Iterable[str]) -> str:
    return "".join(f"{name}\n" for name in sorted(set(names)))
