"""The functions' measurements as Markdown tables."""

from collections.abc import Callable, Iterator
from statistics import median

from . import targets
from .functions import FLOOR, LOOKUPS, OPA, OURS, WAITING_FLOOR, Series
from .samples import figure, percentile, spread, table
from .workloads import SIZES

SMALL, MEDIUM, LARGE = SIZES


def find(results: list[Series], program: str, size: str, function: str | None = None) -> Series:
    matching = (each for each in results if (each.program, each.size) == (program, size))
    return next(each for each in matching if function in (None, each.function))


def size_table(results: list[Series], size: str) -> str:
    header = ["Rule", "Program", "Start to first verdict, ms", "CPU per warm call, µs"]
    header += ["p50, µs", "p99, µs", "Peak MiB", "Zip MB"]
    rows = [
        [
            "none" if each.program in (FLOOR, WAITING_FLOOR) else each.function,
            f"**{OURS}**" if each.program == OURS else each.program,
            spread(each.cold_ms),
            spread(each.cpu_us),
            figure(percentile(each.latency_us, 0.5)),
            figure(percentile(each.latency_us, 0.99)),
            f"{each.peak_mib:.1f}",
            "" if each.zip_mb is None else f"{each.zip_mb:.2f}",
        ]
        for each in results
        if each.size == size
    ]
    return table(header, rows)


def ratio(left: Series, right: Series, samples: Callable[[Series], list[float]]) -> float:
    return median(samples(left)) / median(samples(right))


def cold(series: Series) -> list[float]:
    return series.cold_ms


def cpu(series: Series) -> list[float]:
    return series.cpu_us


def ratio_rows(results: list[Series]) -> Iterator[list[str]]:
    floor = find(results, FLOOR, SMALL)
    for ours in results:
        if (ours.program, ours.size) != (OURS, SMALL):
            continue
        row = [ours.function, figure(ratio(ours, floor, cold)), figure(ratio(ours, floor, cpu))]
        if ours.function == LOOKUPS:
            yield [*row, "", ""]
            continue
        opa = find(results, OPA, SMALL, ours.function)
        medium, large = (find(results, OURS, size, ours.function) for size in (MEDIUM, LARGE))
        yield [*row, figure(ratio(opa, ours, cpu)), figure(ratio(large, medium, cpu))]


def ratios(results: list[Series]) -> str:
    header = ["Function", "Start ÷ floor", "CPU ÷ floor", "OPA's CPU ÷ ours"]
    return table([*header, "CPU at 1 MB ÷ at 30 KB"], ratio_rows(results))


def check_targets(results: list[Series]) -> None:
    floor = find(results, FLOOR, SMALL)
    lookups = find(results, OURS, SMALL, LOOKUPS)
    others = [it for it in results if (it.program, it.size) == (OURS, SMALL) and it is not lookups]

    def worst(what: str, measure: Callable[[Series], float], at_most: float) -> None:
        label = f"The four built-ins with no lookup, the worst: {what}"
        targets.check(label, max(map(measure, others)), at_most=at_most)

    def opa(ours: Series) -> Series:
        return find(results, OPA, SMALL, ours.function)

    def growth(ours: Series) -> float:
        medium, large = (find(results, OURS, size, ours.function) for size in (MEDIUM, LARGE))
        return ratio(large, medium, cpu)

    worst("start ÷ floor", lambda it: ratio(it, floor, cold), 1.2)
    worst("CPU ÷ floor", lambda it: ratio(it, floor, cpu), 1.5)
    worst("peak MiB", lambda it: it.peak_mib, 6)
    worst("zip MB", lambda it: it.zip_mb or 0, 1.5)
    worst("CPU ÷ OPA's", lambda it: ratio(it, opa(it), cpu), 1 / 5)
    worst("peak memory ÷ OPA's", lambda it: it.peak_mib / opa(it).peak_mib, 1 / 4)
    worst("CPU at 1 MB ÷ at 30 KB", growth, SIZES[LARGE] / SIZES[MEDIUM])
    targets.check(f"{LOOKUPS}: start ÷ floor", ratio(lookups, floor, cold), at_most=8)
    targets.check(f"{LOOKUPS}: CPU ÷ floor", ratio(lookups, floor, cpu), at_most=5)
    targets.check(f"{LOOKUPS}: peak MiB", lookups.peak_mib, at_most=14)
