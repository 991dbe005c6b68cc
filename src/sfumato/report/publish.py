"""Put a report's files in place of the last report's, and touch no other file."""

import hashlib
import re
from collections.abc import Mapping
from pathlib import Path

from sfumato.errors import InputError
from sfumato.results.files import TEMPORARY, write_atomic

MANIFEST = "generated-files.txt"
HEADER = "# sfumato's files, format 2: each is replaced or removed only while it has this SHA-256\n"


def publish(folder: Path, files: Mapping[str, bytes]) -> None:
    """Each file is replaced atomically. Nothing is written if a file of the user's stands in the way."""
    ours = _ours(folder)
    new = {name: _checksum(data) for name, data in files.items()}
    changed = [name for name in files if _checksum_at(folder / name) != new[name]]
    for name in changed:
        if (folder / name).exists() and name not in ours:
            raise InputError(
                f"{folder / name} was not written by sfumato, or was edited since, and the report would "
                "replace it; move it, or choose another --workdir"
            )
    # Listed before they are written, so that an interrupted report is tidied by the next one.
    write_atomic(folder / MANIFEST, _listing(ours, new))
    for name in changed:
        write_atomic((folder / name).resolve(), files[name])
    for path in [*(folder / name for name in ours.keys() - files.keys()), *folder.rglob(TEMPORARY)]:
        path.unlink()
    write_atomic(folder / MANIFEST, _listing(new))


def _ours(folder: Path) -> dict[str, str]:
    """The listed files that are as we wrote them. Format 1 has names alone, and no link counts."""
    manifest, ours = folder / MANIFEST, {}
    for line in manifest.read_text(encoding="utf-8").splitlines() if manifest.exists() else []:
        listed = re.fullmatch(r"(?:([0-9a-f]{64})  )?(\w[^#]*)", line)
        if listed and ".." not in Path(name := listed[2]).parts and (found := _checksum_at(folder / name)):
            unlinked = (folder / name).resolve() == folder.resolve() / name
            if listed[1] == found or (listed[1] is None and unlinked):
                ours[name] = found
    return ours


def _checksum(data: bytes) -> str:
    return hashlib.sha256(data.replace(b"\r\n", b"\n")).hexdigest()  # git may change the line ends


def _checksum_at(path: Path) -> str | None:
    return _checksum(path.read_bytes()) if path.is_file() else None


def _listing(*checksums: dict[str, str]) -> str:
    pairs = sorted({pair for own in checksums for pair in own.items()})
    return HEADER + "".join(f"{checksum}  {name}\n" for name, checksum in pairs)
