"""Several processes under torchrun, and the same calls for one process alone."""

import atexit
import gc
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta

import torch
import torch.distributed as dist
from torch import Tensor, nn

from leaflab.errors import LeaflabError

_LONGEST_WAIT = timedelta(hours=6)  # One process may be decoding a large data set.


@dataclass(frozen=True)
class Team:
    rank: int = 0
    size: int = 1

    @property
    def leads(self) -> bool:
        return self.rank == 0

    @property
    def share(self) -> slice:
        """This process's part of a batch, or of a list of samples."""
        return slice(self.rank, None, self.size)

    def wrap(self, net: nn.Module) -> nn.Module:
        if self.size == 1:
            return net
        return nn.parallel.DistributedDataParallel(net, static_graph=True)

    def total(self, values: Tensor) -> Tensor:
        if self.size > 1:
            dist.all_reduce(values := values.clone())
        return values

    def follow_leader(self, tensors: Iterable[Tensor]) -> None:
        if self.size > 1:
            for tensor in tensors:
                dist.broadcast(tensor, 0)

    @contextmanager
    def leader_first(self) -> Iterator[None]:
        """Let the others wait for the leader's block, and stop with it if it is refused."""
        refusal: list[str | None] = [None]
        try:
            yield
        except LeaflabError as error:
            refusal = [str(error)]
        if self.size > 1:
            dist.broadcast_object_list(refusal)
        if refusal[0]:
            raise LeaflabError(refusal[0])


def _leave_team() -> None:
    # A wrapper that is still uncollected keeps gloo's threads alive, and they abort the exit.
    gc.collect()
    dist.destroy_process_group()


def join_team(device: torch.device) -> Team:
    if "TORCHELASTIC_RUN_ID" not in os.environ or int(os.environ["WORLD_SIZE"]) == 1:
        return Team()
    if not dist.is_initialized():  # A sweep's jobs share one process group.
        dist.init_process_group("nccl" if device.type == "cuda" else "gloo", timeout=_LONGEST_WAIT)
        atexit.register(_leave_team)
    return Team(dist.get_rank(), dist.get_world_size())
