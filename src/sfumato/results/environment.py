"""The software and hardware behind a result."""

import json
import os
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
        "hardware": os.environ.get("SFUMATO_HARDWARE") or _hardware(device),
        "versions": {"sfumato": __version__, "python": platform.python_version(), **installed},
        "commit": _commit(),
    }


def _hardware(device: str) -> str:
    import torch

    if device == "cuda":
        return torch.cuda.get_device_name()
    cpuinfo = Path("/proc/cpuinfo")
    facts = (
        dict(re.findall(r"(model name|cpu family)\s*: (.*)", cpuinfo.read_text())) if cpuinfo.exists() else {}
    )
    name = facts.get("model name") or platform.processor() or platform.machine()
    # Virtual machines often give one name to several generations.
    family = f"family {facts['cpu family']}, " if "cpu family" in facts else ""
    return f"{name} ({family}{torch.backends.cpu.get_cpu_capability()})"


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
