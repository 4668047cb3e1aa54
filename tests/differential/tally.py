"""What came of one family of generated cases."""

from collections import Counter
from dataclasses import dataclass, field

# The share of each family's cases that the API server's own policies may have no answer for: it
# refuses the policy, or placement keeps that in the function. More would hide differences.
MOST_SKIPPED = {
    "expressions": 0.05,
    "matching": 0.05,
    "mutations": 0.05,
    "policies": 0.3,
    "lowering": 0.3,
}
# For any other family: its oracle has no answer, or the difference is a known one.
MOST_SKIPPED_OTHERWISE = 0.05


def most_skipped(family: str) -> float:
    return MOST_SKIPPED.get(family, MOST_SKIPPED_OTHERWISE)


@dataclass
class Tally:
    outcomes: Counter[str] = field(default_factory=Counter)
    skipped: int = 0
    cases: int = 0
    differences: list[str] = field(default_factory=list)

    def skips_too_many(self, family: str) -> bool:
        return self.skipped > most_skipped(family) * self.cases

    def __str__(self) -> str:
        return (
            f"{self.cases} cases {dict(self.outcomes)}, {len(self.differences)} differ, "
            f"{self.skipped} skipped"
        )
