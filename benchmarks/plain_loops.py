"""One-split PyTorch loops under the paper's settings: what sfumato's training is timed against.

Each function takes standardised rows and returns a function that runs one epoch, validation included.
"""

import math
from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.distributions import Normal
from torch.nn import functional
from torchnaut import crps, kde

Epoch = Callable[[], None]
MEMBERS, WIDTH, NOISE, COMPONENTS = 5, 50, 100, 100


def paper_epoch(
    model: nn.Module, x: Tensor, y: Tensor, loss: Callable, validate: Callable, clip: bool = True
) -> Epoch:
    fitted, batch = int(0.8 * len(x)), int(math.sqrt(len(x) / 0.9) - 5)
    optimiser = torch.optim.AdamW(model.to(x.device).parameters(), 1e-3, weight_decay=1e-4)

    def epoch() -> None:
        for rows in torch.randperm(fitted, device=x.device).tensor_split(fitted // batch):
            optimiser.zero_grad()
            loss(x[rows], y[rows]).sum().backward()
            if clip:
                nn.utils.clip_grad_norm_(model.parameters(), 10)
            optimiser.step()
        with torch.no_grad():
            validate(x[fitted:], y[fitted:]).mean().item()

    return epoch


def normed(inputs: int) -> list[nn.Module]:
    return [nn.Linear(inputs, WIDTH), nn.LayerNorm(WIDTH), nn.GELU()]


def wcrps_e(x: Tensor, y: Tensor) -> Epoch:
    members = nn.ModuleList(
        nn.Sequential(
            *normed(x.shape[1]), crps.EpsilonSampler(NOISE), *normed(WIDTH + NOISE), nn.Linear(WIDTH, 2)
        )
        for _ in range(MEMBERS)
    )

    def draw(member: nn.Module, x: Tensor, count: int) -> tuple[Tensor, Tensor]:
        with crps.EpsilonSampler.n_samples(count):
            values, logits = member(x).unbind(-1)
        return values, count * logits.softmax(-1)

    def loss(x: Tensor, y: Tensor) -> Tensor:
        return torch.stack([crps.crps_loss_weighted(*draw(member, x, 100), y) for member in members])

    def validate(x: Tensor, y: Tensor) -> Tensor:
        values, weights = (
            torch.cat(part, 1) for part in zip(*(draw(m, x, 200) for m in members), strict=True)
        )
        return (
            kde.nll_gpu_weighted(values, weights, y) + crps.crps_loss_weighted(values, weights, y).flatten()
        )

    return paper_epoch(members, x, y, loss, validate, clip=False)


def ensembles(x: Tensor, y: Tensor) -> Epoch:
    members = nn.ModuleList(
        nn.Sequential(
            nn.Linear(x.shape[1], WIDTH), nn.ReLU(), nn.Linear(WIDTH, WIDTH), nn.ReLU(), nn.Linear(WIDTH, 2)
        )
        for _ in range(MEMBERS)
    )

    def gaussians(x: Tensor) -> tuple[Tensor, Tensor]:
        means, raw = torch.stack([member(x) for member in members], 1).unbind(-1)
        return means, functional.softplus(raw.clamp_min(-15))

    def validate(x: Tensor, y: Tensor) -> Tensor:
        means, sds = gaussians(x)
        variance = sds.square().mean(1) + means.var(1, correction=0)
        return functional.gaussian_nll_loss(means.mean(1), y[:, 0], variance)

    return paper_epoch(members, x, y, lambda x, y: -Normal(*gaussians(x), False).log_prob(y), validate)


def mixture_log_likelihood(raw: Tensor, y: Tensor) -> Tensor:
    means, sds, logits = raw.chunk(3, -1)
    components = Normal(means, functional.softplus(sds.clamp_min(-15)), False).log_prob(y)
    return (components + logits.clamp(-15, 15).log_softmax(-1)).logsumexp(-1)


def point_mdn(x: Tensor, y: Tensor) -> Epoch:
    model = nn.Sequential(*normed(x.shape[1]), *normed(WIDTH), nn.Linear(WIDTH, 3 * COMPONENTS))

    def nll(x: Tensor, y: Tensor) -> Tensor:
        return -mixture_log_likelihood(model(x), y)

    return paper_epoch(model, x, y, lambda x, y: nll(x, y).clamp_max(20), nll)


class GaussianLayer(nn.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.mean = nn.Parameter(torch.randn(inputs + 1, outputs) / math.sqrt(outputs))
        self.rho = nn.Parameter(torch.full_like(self.mean, math.log(math.expm1(0.1))))

    def forward(self, x: Tensor) -> Tensor:
        weights = self.mean + functional.softplus(self.rho) * torch.randn_like(self.mean)
        return torch.addmm(weights[-1], x, weights[:-1])


def mdn_bnn(x: Tensor, y: Tensor) -> Epoch:
    hidden = [GaussianLayer(x.shape[1], WIDTH), nn.ReLU(), GaussianLayer(WIDTH, WIDTH), nn.ReLU()]
    model = nn.Sequential(*hidden, GaussianLayer(WIDTH, 3 * COMPONENTS))

    def validate(x: Tensor, y: Tensor) -> Tensor:
        return torch.stack([mixture_log_likelihood(model(x), y) for _ in range(20)]).logsumexp(0)

    return paper_epoch(
        model, x, y, lambda x, y: -mixture_log_likelihood(model(x), y).clamp_min(-20), validate
    )


def dropout(x: Tensor, y: Tensor) -> Epoch:
    """One epoch of the search's four networks, one after another."""
    fitted, runs = int(0.8 * len(x)), []
    for rate in (0.005, 0.01, 0.05, 0.1):
        layers = [
            nn.Dropout(rate),
            nn.Linear(x.shape[1], WIDTH),
            nn.ReLU(),
            nn.Dropout(rate),
            nn.Linear(WIDTH, 1),
        ]
        model = nn.Sequential(*layers).to(x.device)
        runs.append((model, torch.optim.Adam(model.parameters(), 1e-3, weight_decay=1e-7)))

    def epoch() -> None:
        for model, optimiser in runs:
            for rows in torch.randperm(fitted, device=x.device).split(128):
                optimiser.zero_grad()
                functional.mse_loss(model(x[rows]), y[rows]).backward()
                optimiser.step()

    return epoch


LOOPS = {"wcrps-e": wcrps_e, "ensembles": ensembles, "mdn": point_mdn, "mdn-bnn": mdn_bnn, "dropout": dropout}
