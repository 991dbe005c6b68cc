"""The paper's training loss."""

from torch import Tensor

from sfumato.acceleration import accelerated
from sfumato.scoring import sample_score


@accelerated("losses:sample_loss")
def _sample_loss(values: Tensor, y: Tensor, logits: Tensor | None) -> Tensor:
    count = values.shape[-2]
    return sample_score(values, y, None if logits is None else logits.softmax(-1), count / (count - 1))


def sample_loss(values: Tensor, y: Tensor, logits: Tensor | None = None) -> Tensor:
    """The paper's loss for values [..., n, D] at y [..., D]: the CRPS, or for D > 1 the energy score.

    With p = softmax(logits), it is `sum_i p_i |x_i - y| - n / (n - 1) sum_ij p_i p_j |x_i - x_j| / 2`.
    Without logits that is the fair score. With them it has no lower bound, so it is never reported.

    >>> import torch
    >>> sample_loss(torch.tensor([[0.0], [1.0], [3.0]]), torch.tensor([2.0]))
    tensor(0.3333)
    """
    return _sample_loss(values, y, logits)
