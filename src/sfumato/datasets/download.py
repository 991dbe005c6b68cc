"""Checksummed downloads into the workdir's cache."""

import logging
import os
import shutil
import sys
from pathlib import Path

import pooch
import requests

from sfumato.errors import InputError

MIRROR_VARIABLE = "SFUMATO_DATA_MIRROR"
RETRIES = 2
TIMEOUT = 20

log = logging.getLogger(__name__)
pooch.get_logger().setLevel(logging.WARNING)


def fetch(relative_path: str, url: str, sha256: str, workdir: Path) -> Path:
    """The verified file at datasets/`relative_path`: from the cache, else the mirror if set, else `url`."""
    path = Path(workdir) / "datasets" / relative_path
    mirror = os.environ.get(MIRROR_VARIABLE)
    source = f"{mirror.rstrip('/')}/{relative_path}" if mirror else url
    remote = source.startswith(("http://", "https://"))

    def download(source: str, target: str, cache: pooch.Pooch) -> None:
        log.info("%sfetching %s", f"{path} is damaged (wrong checksum); " * path.exists(), source)
        http = pooch.HTTPDownloader(progressbar=sys.stderr.isatty(), timeout=TIMEOUT, chunk_size=2**16)
        http(source, target, cache) if remote else shutil.copyfile(source, target)

    cache = pooch.Pooch(path.parent, "", {path.name: sha256}, {path.name: source}, RETRIES * remote)
    try:
        cache.fetch(path.name, downloader=download)
    except (requests.RequestException, FileNotFoundError, ValueError) as error:
        raise InputError(
            f"could not fetch {source}: {_cause(error)}. Try again with a network, or set "
            f"{MIRROR_VARIABLE} to a folder or URL that holds {relative_path}."
        ) from error
    return path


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
