"""Whether the scans still support the tracked pose."""

from pf_localization.models.fit import Fit

CONTRADICTION = 0.25
MIN_MATCHED = 0.15
LIMIT = 0.1


class Health:
    def __init__(self) -> None:
        self.doubt = 0.0
        self.usual: float | None = None
        self.surprised = False

    def update(self, fit: Fit, distance: float, seconds: float, trusted: bool) -> None:
        exposure = min(max(distance, 0.5 * seconds, 0.02), 0.5)
        excess = fit.contradiction - CONTRADICTION
        if not trusted:
            excess = max(excess, 2 * (MIN_MATCHED - fit.matched))
        self.doubt = max(0.0, self.doubt + excess * exposure)
        if self.usual is None and excess > 0:
            self.doubt = 2 * LIMIT
        value = fit.matched - 2 * fit.through
        usual = 1.0 if self.usual is None else self.usual
        self.surprised = value < usual - 0.25 and not trusted
        self.usual = (
            value if self.usual is None else usual + min(1, exposure / 0.5) * 0.7 * (value - usual)
        )

    @property
    def contradicted(self) -> bool:
        return self.doubt > LIMIT
