"""Means over seeds, and which differences between them are more than noise."""

import math
import statistics
from collections.abc import Mapping, Sequence

from scipy.stats import studentized_range

CONFIDENCE = 0.95
MOST_NAMED = 4


def mean_and_error(scores: Sequence[float]) -> tuple[float, float | None]:
    """The mean and its standard error, which one score does not have."""
    return statistics.fmean(scores), statistics.stdev(scores) / math.sqrt(len(scores)) if len(scores) > 1 else None


def best_of(scores: Mapping[str, Sequence[float]]) -> str:
    return max(scores, key=lambda name: statistics.fmean(scores[name]))


def within_noise_of_best(scores: Mapping[str, Sequence[float]]) -> list[str] | None:
    """By Tukey's range test, which allows for the best having been picked from many. None if nothing was repeated."""
    freedom = sum(len(each) - 1 for each in scores.values())
    if not freedom:
        return None
    variance = sum(statistics.pvariance(each) * len(each) for each in scores.values()) / freedom
    critical = studentized_range.ppf(CONFIDENCE, max(2, len(scores)), freedom)
    best = scores[winner := best_of(scores)]

    def is_close(other: Sequence[float]) -> bool:
        margin = critical * math.sqrt(variance / 2 * (1 / len(best) + 1 / len(other)))
        return bool(statistics.fmean(best) - statistics.fmean(other) <= margin)

    return [name for name, other in scores.items() if name != winner and is_close(other)]


def verdict(scores: Mapping[str, Sequence[float]]) -> str:
    winner, close = best_of(scores), within_noise_of_best(scores)
    lead = f"The best is {winner}, at {statistics.fmean(scores[winner]):.2f}"
    if len(scores) == 1:
        return f"{lead}, and there is no other."
    if close is None:
        return f"{lead}. With one seed, nothing tells whether its lead is noise: repeat with --seeds 3."
    if not close:
        return f"{lead}, and it leads all others by more than the noise between seeds."
    if len(scores) == 2:
        return f"{lead}, but it is within noise of {close[0]}."
    named = f": {'; '.join(close)}" if len(close) <= MOST_NAMED else ""
    return f"{lead}, but it is within noise of {len(close)} of the {len(scores) - 1} others{named}."
