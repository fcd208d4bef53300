"""The tree of coordinate frames, with a short history."""

from collections import deque
from dataclasses import dataclass

from pf_localization.errors import LocalizationError
from pf_localization.geometry import se3
from pf_localization.limits import MAX_TF_DEPTH, MAX_TF_FRAMES

HISTORY = 256  # samples of each moving link


@dataclass
class _Link:
    parent: str
    static: bool
    samples: deque[tuple[float, se3.Transform]]  # (stamp s, child in the parent), oldest first

    def at(self, time: float) -> se3.Transform:
        """Interpolated within the history, and held outside it."""
        later = None
        for sample in reversed(self.samples):
            if sample[0] <= time:
                if later is None or sample[0] == time or sample[1] == later[1]:
                    return sample[1]
                fraction = (time - sample[0]) / (later[0] - sample[0])
                return se3.interpolate(sample[1], later[1], fraction)
            later = sample
        return self.samples[0][1]


class TfBuffer:
    def __init__(self) -> None:
        self.version = 0  # counts changes to the tree's shape
        self._links: dict[str, _Link] = {}  # by child

    def add(
        self, parent: str, child: str, time: float, transform: se3.Transform, static: bool
    ) -> None:
        """Record where `child` is in `parent`. The latest word on a frame's parent stands."""
        link = self._links.get(child)
        if link is None or link.parent != parent or link.static != static:
            if not parent or not child:
                raise LocalizationError("a frame has no name")
            above = self.ancestry(parent)
            if len(above) > MAX_TF_DEPTH:
                raise LocalizationError(f"{parent!r} is over {MAX_TF_DEPTH} frames deep")
            if child in above:
                raise LocalizationError(f"{parent!r} to {child!r} would close a loop")
            if link is None and len(self._links) >= MAX_TF_FRAMES:
                raise LocalizationError(f"there are over {MAX_TF_FRAMES:,} frames")
            link = _Link(parent, static, deque(maxlen=1 if static else HISTORY))
            self._links[child] = link
            self.version += 1
        elif time < link.samples[-1][0]:
            link.samples.clear()  # the clock went back
        link.samples.append((time, transform))

    def frames(self) -> list[str]:
        return sorted({*self._links, *(link.parent for link in self._links.values())})

    def parent(self, child: str) -> str:
        return self._links[child].parent

    def ancestry(self, frame: str) -> list[str]:
        """The frame, its parent, and so on up to the root."""
        chain = [frame]
        while link := self._links.get(chain[-1]):
            chain.append(link.parent)
        return chain

    def moving_stamps(self, child: str) -> list[float]:
        """When the link above `child` was sent. Empty if it is static."""
        link = self._links[child]
        return [] if link.static else [time for time, _ in link.samples]

    def lookup(self, target: str, source: str, time: float) -> se3.Transform | None:
        """Where `source` is in `target`, or None if nothing connects them."""
        link = self._links.get(source)
        if link and link.parent == target:
            return link.at(time)
        up, down = self.ancestry(source), self.ancestry(target)
        if up[-1] != down[-1]:
            return None
        while up and down and up[-1] == down[-1]:
            del up[-1], down[-1]
        below = self._composed(up, time)
        return se3.compose(se3.invert(self._composed(down, time)), below) if down else below

    def _composed(self, chain: list[str], time: float) -> se3.Transform:
        result = se3.IDENTITY
        for frame in chain:
            result = se3.compose(self._links[frame].at(time), result)
        return result
