"""The experiments' settings. `sfumato figure --set` changes them."""

from dataclasses import dataclass

from sfumato.methods.settings import Settings, within

MAX_STEPS = 10_000_000


@dataclass(frozen=True)
class Budget(Settings):
    steps: int = within(20_000, 1, MAX_STEPS)
    batch_size: int = within(32, 1, 1024)
    width: int = within(128, 2, 2048)
    learning_rate: float = within(5e-3, 1e-9, 1)
    seed: int = within(0, 0, 2**32 - 1)


@dataclass(frozen=True)
class PictureSettings(Budget):
    side: int = within(500, 8, 2000)  # a larger picture is shrunk to this
    row_blur: float = within(0.003, 0, 0.1)  # the sd of the noise on the input, as a share of the height


@dataclass(frozen=True)
class ParaboloidSettings(Budget):
    steps: int = within(8000, 1, MAX_STEPS)
    batch_size: int = within(4, 1, 400)  # bags of points
    learning_rate: float = within(1e-2, 1e-9, 1)
    mdn_rate: float = within(3e-4, 1e-9, 1)  # at the samplers' rate most components die
    mdn_batch_size: int = within(128, 1, 1024)  # points
    noise_inputs: int = within(1, 1, 1024)
    held_out: int = within(2000, 10, 100_000)  # points


@dataclass(frozen=True)
class DigitSettings(Budget):
    batch_size: int = within(1, 1, 100)  # bags of digits, of each label
    learning_rate: float = within(1e-2, 1e-9, 1)
    components: int = within(32, 2, 500)  # principal components of each label's digits
    full: bool = False  # train on the 60,000 digits of the standard training set
