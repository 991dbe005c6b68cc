"""Checksummed downloads into the workdir's cache."""

import logging
import os
import shutil
import sys
import time
from pathlib import Path

import pooch
import requests
from filelock import FileLock

from sfumato.errors import InputError

MIRROR_VARIABLE = "SFUMATO_DATA_MIRROR"
RETRY_WAITS = (0.5, 2.0)  # seconds
TIMEOUT = 20

log = logging.getLogger(__name__)
pooch.get_logger().setLevel(logging.WARNING)


def fetch(relative_path: str, url: str, sha256: str, workdir: Path) -> Path:
    """The verified file at datasets/`relative_path`: from the cache, else the mirror if set, else `url`."""
    path = Path(workdir) / "datasets" / relative_path
    if _is_intact(path, sha256):
        return path
    mirror = os.environ.get(MIRROR_VARIABLE)
    source = f"{mirror.rstrip('/')}/{relative_path}" if mirror else url
    staging = path.with_name(f".{path.name}.partial")
    lock = Path(workdir) / "datasets" / ".lock"
    lock.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(lock):
        if _is_intact(path, sha256):  # another run fetched it meanwhile
            return path
        if path.exists():
            log.warning("%s is damaged (wrong checksum); fetching it again", path)
        try:
            _retrieve(source, sha256, staging).replace(path)
        except (requests.RequestException, FileNotFoundError, ValueError) as error:
            raise InputError(
                f"could not fetch {source}: {_cause(error)}. Try again with a network, or set "
                f"{MIRROR_VARIABLE} to a folder or URL that holds {relative_path}."
            ) from error
        finally:
            shutil.rmtree(staging, ignore_errors=True)  # with whatever a killed run left there
    return path


def _is_intact(path: Path, sha256: str) -> bool:
    return path.is_file() and pooch.file_hash(str(path)) == sha256


def _retrieve(source: str, sha256: str, folder: Path) -> Path:
    remote = source.startswith(("http://", "https://"))
    downloader = (
        pooch.HTTPDownloader(progressbar=sys.stderr.isatty(), timeout=TIMEOUT, chunk_size=2**16)
        if remote
        else lambda source, target, _: shutil.copyfile(source, target)
    )

    def attempt() -> Path:
        return Path(pooch.retrieve(source, sha256, fname="file", path=folder, downloader=downloader))

    log.info("fetching %s", source)
    for wait in RETRY_WAITS if remote else ():
        try:
            return attempt()
        except (requests.RequestException, ValueError):
            time.sleep(wait)
    return attempt()


def _cause(error: Exception) -> str:
    match error:
        case requests.HTTPError(response=requests.Response(status_code=status)):
            return f"the server answered {status}"
        case requests.exceptions.ChunkedEncodingError():
            return "the connection was cut"
        case requests.RequestException():
            return "no connection to the server"
        case FileNotFoundError():
            return "no such file"
    return "its checksum is wrong"
