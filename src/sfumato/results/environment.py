"""The software and hardware behind a result."""

import json
import platform
import re
import subprocess
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import Any

from sfumato import __version__

CHECKOUT = Path(__file__).resolve().parents[3]  # meaningful only when the package runs from its sources
LIBRARIES = ("torch", "numpy", "numba", "scipy", "scikit-learn", "ngboost", "catboost")


@cache
def describe(device: str) -> dict[str, Any]:
    installed = {name: found.version for name in LIBRARIES for found in metadata.distributions(name=name)}
    return {
        "device": device,
        "hardware": _hardware(device),
        "versions": {"sfumato": __version__, "python": platform.python_version(), **installed},
        "commit": _commit(),
    }


def _hardware(device: str) -> str:
    if device == "cuda":
        import torch

        return torch.cuda.get_device_name()
    cpuinfo = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.*)", cpuinfo.read_text()) if cpuinfo.exists() else None
    return model[1] if model else platform.processor() or platform.machine()


def _commit() -> str | None:
    if not (CHECKOUT / ".git").exists():
        origin = next((d.read_text("direct_url.json") for d in metadata.distributions(name="sfumato")), None)
        return json.loads(origin or "{}").get("vcs_info", {}).get("commit_id")
    try:
        return _git("rev-parse", "HEAD") + ("-modified" if _git("status", "--porcelain", "src") else "")
    except (OSError, subprocess.CalledProcessError):
        return None


def _git(*arguments: str) -> str:
    command = ["git", "--no-optional-locks", "-C", str(CHECKOUT), *arguments]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout.strip()
