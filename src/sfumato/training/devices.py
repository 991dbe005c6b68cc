"""Chooses where to train."""

import logging
import re

from sfumato.errors import InputError

DEVICES = ("cpu", "cuda")

log = logging.getLogger(__name__)


def choose_device(name: str | None) -> str:
    """The named device if it can be used. With no name, a GPU if there is one that can."""
    if name not in (None, *DEVICES):
        raise InputError(f"unknown device {name!r}: choose from {', '.join(DEVICES)}")
    if name == "cpu":
        return name
    import torch

    if not torch.cuda.is_available():
        if name:
            raise InputError("device cuda is not available, as PyTorch finds no GPU: choose cpu")
        return "cpu"
    if is_supported(torch.cuda.current_device()):
        return "cuda"
    cause = f"PyTorch {torch.__version__} has no code for this {torch.cuda.get_device_name()}"
    if name:
        raise InputError(f"device cuda is not available, as {cause}: choose cpu, or install another build")
    log.warning("%s, so the CPU is used", cause)
    return "cpu"


def is_supported(card: int) -> bool:
    """A binary (sm_86) runs on later cards of its major version, and PTX (compute_86) on all later ones."""
    import torch

    own = torch.cuda.get_device_capability(card)
    builds = re.findall(r"(sm|compute)_(\d+)(\d)", " ".join(torch.cuda.get_arch_list()))
    return not builds or any(  # AMD's builds have other names
        (int(major), int(minor)) <= own and (kind == "compute" or int(major) == own[0])
        for kind, major, minor in builds
    )
