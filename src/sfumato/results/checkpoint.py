"""The file that holds an unfinished job's training state: a line of JSON, then the state."""

import hashlib
import json
from dataclasses import dataclass, field

from sfumato import __version__

FORMAT = 1


@dataclass(frozen=True)
class Checkpoint:
    splits: tuple[int, ...]  # that train together
    done: float  # the fraction of their work
    state: bytes = field(repr=False)  # as `training.checkpoint` gives it

    def to_bytes(self) -> bytes:
        header = {"format": FORMAT, "sfumato": __version__, "splits": self.splits, "done": self.done}
        content = json.dumps(header).encode() + b"\n" + self.state
        return content + hashlib.sha256(content).digest()

    @classmethod
    def from_bytes(cls, data: bytes) -> "Checkpoint":
        """Raises ValueError unless this version of sfumato wrote exactly `data`."""
        if hashlib.sha256(data[:-32]).digest() != data[-32:]:
            raise ValueError("it is damaged")
        line, _, state = data[:-32].partition(b"\n")
        header = json.loads(line)
        if (header["format"], header["sfumato"]) != (FORMAT, __version__):
            raise ValueError(f"it is from sfumato {header['sfumato']}")
        return cls(tuple(header["splits"]), header["done"], state)
