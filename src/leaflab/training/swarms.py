"""Five swarm optimisers behind one function, `minimise`.

A swarm is a generator: it yields points and is sent their losses. It works in a box from -1 to 1.
EAFSO and WSSO are reconstructions, since no open source defines them.
"""

import math
from collections.abc import Callable, Generator
from dataclasses import dataclass, field
from functools import partial

import torch
from torch import Tensor
from torch.nn import functional as F

from leaflab.errors import require_choice

Swarm = Generator[Tensor, Tensor, None]


@dataclass
class Search:
    """The state that all swarms share, and in the end the result."""

    budget: int
    generator: torch.Generator
    best: Tensor
    loss: float = math.inf
    evaluations: int = 0
    curve: list[tuple[int, float]] = field(default_factory=list)  # Evaluations, and the best loss.

    @property
    def progress(self) -> float:
        return self.evaluations / self.budget

    def uniform(self, *shape: int, low: float = 0.0) -> Tensor:
        return low + (1 - low) * torch.rand(shape, generator=self.generator)


def minimise(
    losses: Callable[[Tensor], Tensor],
    centre: Tensor,
    radius: Tensor | float,
    method: str = "eafso",
    population: int = 30,
    evaluations: int = 3000,
    seed: int = 0,
) -> Search:
    """Search within `radius` of `centre`, which is itself a candidate, in exactly `evaluations`.

    `losses` takes points x dimensions, and returns a loss for each point.
    """
    require_choice("swarm", method, [*SWARMS])
    search = Search(evaluations, torch.Generator().manual_seed(seed), torch.zeros(len(centre)))
    start = search.uniform(population, len(centre), low=-1)
    start[0] = 0
    swarm = SWARMS[method](start, search)
    points = next(swarm)
    while True:
        points = points[: evaluations - search.evaluations].clamp_(-1, 1)
        scores = losses(centre + radius * points.to(centre.device)).cpu().nan_to_num(math.inf)
        search.evaluations += len(points)
        if scores.min() < search.loss:
            search.best, search.loss = points[scores.argmin()].clone(), scores.min().item()
        search.curve.append((search.evaluations, search.loss))
        if search.evaluations == evaluations:
            search.best = centre + radius * search.best.to(centre.device)
            return search
        points = swarm.send(scores)


def _particles(x: Tensor, search: Search) -> Swarm:
    velocity, own_best, own_loss = torch.zeros_like(x), x.clone(), torch.full([len(x)], math.inf)
    while True:
        loss = yield x
        own_best, own_loss = x.where((loss < own_loss)[:, None], own_best), loss.minimum(own_loss)
        pulls = search.uniform(2, *x.shape) * torch.stack([own_best - x, search.best - x])
        velocity = 0.729 * velocity + 1.494 * pulls.sum(dim=0)
        x = x + velocity


def _fish(x: Tensor, search: Search, enhanced: bool) -> Swarm:
    count, dimensions = x.shape
    everyone, tries = torch.arange(count), 5
    loss = yield x
    while True:
        shrink = 0.01**search.progress if enhanced else 1
        # Random points in the box lie about 0.8 * sqrt(dimensions) apart.
        visual, step = (share * shrink * math.sqrt(dimensions) for share in (0.7, 0.4))
        near = (torch.cdist(x, x) < visual).fill_diagonal_(False)
        uncrowded = near.any(dim=1) & (near.sum(dim=1) < 0.618 * count)
        centres = near.float() @ x / near.sum(dim=1, keepdim=True).clamp(min=1)
        directions = F.normalize(search.uniform(count, tries, dimensions, low=-1), dim=2)
        prey = x[:, None] + visual * search.uniform(count, tries, 1) * directions
        seen = torch.cat([centres[:, None], prey], dim=1)
        seen_loss = (yield seen.view(-1, dimensions)).view(count, -1)

        leader_loss, leader = loss.where(near, math.inf).min(dim=1)
        follows = leader_loss < seen_loss[:, 0]
        social = uncrowded & (leader_loss.minimum(seen_loss[:, 0]) < loss)
        first_better = (seen_loss[:, 1:] < loss[:, None]).int().argmax(dim=1)
        hunted = seen[everyone, 1 + first_better]  # If none is better, a random direction.
        target = x[leader].where(follows[:, None], centres).where(social[:, None], hunted)
        heading = F.normalize(target - x, dim=1)
        if enhanced:
            heading = F.normalize(heading + F.normalize(search.best - x, dim=1), dim=1)
        x = x + step * search.uniform(count, 1) * heading
        if enhanced:
            x[loss.argmin()] = search.best
        loss = yield x


def _cats(x: Tensor, search: Search) -> Swarm:
    count, dimensions = x.shape
    velocity, copies = torch.zeros_like(x), 5
    yield x
    while True:
        order = torch.randperm(count, generator=search.generator)
        tracing, seeking = order.tensor_split([max(count // 5, 1)])
        pull = 2 * search.uniform(len(tracing), 1) * (search.best - x[tracing])
        velocity[tracing] = (velocity[tracing] / 2 + pull).clamp(-0.5, 0.5)
        x[tracing] = (x[tracing] + velocity[tracing]).clamp(-1, 1)
        shape = len(seeking), copies, dimensions
        change = 0.2 * search.uniform(*shape, low=-1) * (search.uniform(*shape) < 0.8)
        change[:, 0] = 0
        options = x[seeking, None] * (1 + change)
        loss = yield torch.cat([options.flatten(0, 1), x[tracing]])
        loss = loss[: -len(tracing)].view(-1, copies)
        fitness = (loss.amax(dim=1, keepdim=True) - loss).nan_to_num(0, 1e30) + 1e-12
        picked = fitness.multinomial(1, generator=search.generator)[:, 0]
        x[seeking] = options[torch.arange(len(seeking)), picked].clamp(-1, 1)


def _salps(x: Tensor, search: Search) -> Swarm:
    leaders = max(len(x) // 2, 1)
    while True:
        x = x[(yield x).argsort()]
        reach, weight = 2 * math.exp(-((4 * search.progress) ** 2)), 0.9 - 0.5 * search.progress
        front = search.best + reach * search.uniform(leaders, x.shape[1], low=-1)
        x = torch.cat([front, (weight * x[leaders:] + x[leaders - 1 : -1]) / (1 + weight)])


SWARMS: dict[str, Callable[[Tensor, Search], Swarm]] = {
    "pso": _particles,
    "afso": partial(_fish, enhanced=False),
    "eafso": partial(_fish, enhanced=True),
    "cso": _cats,
    "wsso": _salps,
}
