"""The speed and memory targets. Each part checks its own, and the run ends with all of them."""

from dataclasses import dataclass

from .samples import figure, table


@dataclass(frozen=True)
class Target:
    what: str
    at_most: float
    measured: float

    def row(self) -> list[str]:
        verdict = "met" if self.measured <= self.at_most else "**missed**"
        return [self.what, _shown(self.at_most), _shown(self.measured), verdict]


CHECKED: list[Target] = []


def check(what: str, measured: float, *, at_most: float) -> None:
    CHECKED.append(Target(what, at_most, measured))


def summary() -> str:
    return table(["Target", "At most", "Measured", ""], (it.row() for it in CHECKED))


def _shown(value: float) -> str:
    """A small ratio reads better as a fraction."""
    text = f"1/{figure(1 / value)}" if 0 < value <= 0.5 else figure(value)
    return text.rstrip("0").rstrip(".") if "." in text else text
