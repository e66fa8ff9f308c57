"""How the tokens of one forward pass are shared among the ranks of Ulysses and ring.

A pass has one or two streams of tokens: the image, and the text where attention joins it to the image.
Each is padded to a multiple of the ranks, so every collective has equal parts and no share is empty.
"""

from dataclasses import dataclass, field

import torch
from torch import Tensor
from torch.distributed import ProcessGroup

from splits.collectives import all_gather

IMAGE, TEXT = "image", "text"


@dataclass
class Shares:
    ulysses: ProcessGroup
    ring: ProcessGroup
    order: tuple[str, ...]  # in which attention joins the streams
    lengths: dict[str, int] = field(default_factory=dict)  # of each whole stream in the pass under way
    apart: bool = False  # from a split until the next gather

    def __post_init__(self) -> None:
        self.ulysses_rank, self.ring_rank = self.ulysses.rank(), self.ring.rank()
        self.rank = self.ring_rank * self.ulysses.size() + self.ulysses_rank
        self.ranks = self.ring.size() * self.ulysses.size()

    def share_of(self, length: int) -> int:
        return -(-length // self.ranks)

    def own_among(self, first: int, length: int) -> int:
        """How many of the first tokens of a stream this rank holds."""
        share = self.share_of(length)
        return min(max(first - self.rank * share, 0), share)

    def take(self, whole: Tensor, dim: int) -> Tensor:
        """This rank's share, padded with copies of the last token."""
        length = whole.shape[dim]
        share, real = self.share_of(length), self.own_among(length, length)
        own = whole.narrow(dim, min(self.rank * share, length), real)
        if real == share:
            return own.contiguous()
        return torch.cat([own, *[whole.narrow(dim, length - 1, 1)] * (share - real)], dim)

    def gather(self, share: Tensor, dim: int) -> Tensor:
        """Every rank's share, with its padding."""
        return all_gather(all_gather(share, self.ulysses, dim), self.ring, dim)

    @property
    def joined(self) -> list[int]:
        return [self.lengths[stream] for stream in self.order if stream in self.lengths]

    @property
    def held(self) -> int:
        """The tokens on each rank in attention, with padding."""
        return sum([self.share_of(length) for length in self.joined])

    def places(self, device: torch.device) -> Tensor:
        """For each token of the whole sequence, its place among the gathered shares."""
        places, before = [], 0
        for length in self.joined:
            tokens, share = torch.arange(length, device=device), self.share_of(length)
            places.append(tokens // share * self.held + before + tokens % share)
            before += share
        return torch.cat(places)

    def origins(self, device: torch.device) -> Tensor:
        """For each place among the gathered shares, its token in the whole sequence."""
        origins, before = [], 0
        for length in self.joined:
            tokens = torch.arange(self.share_of(length) * self.ranks, device=device).clamp(max=length - 1)
            origins.append((before + tokens).view(self.ranks, -1))
            before += length
        return torch.cat(origins, dim=1).flatten()
