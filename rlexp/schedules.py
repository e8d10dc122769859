"""Settings that change with the step."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Ramp:
    """A line from `first` to `last` over `steps`, level from there on."""

    first: float
    last: float
    steps: float

    def at(self, step: int) -> float:
        if step >= self.steps:
            return self.last
        return self.first + (self.last - self.first) * step / self.steps
