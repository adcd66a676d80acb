"""Turns raw sensor readings into a table of daily features, with ranks alone for annotations.

Run it with `python examples/pipeline.py`. No size is named, yet mypy refuses the file if two stages
change places, or if one of them forgets a conversion.
"""

import typedtensor as tt
from typedtensor import Bool, Float32, Int16, Rank1, Rank2, Rank3, Tensor

HOURS = 24
MISSING = -32768
"""What a sensor sends when it has no reading."""


def calibrate(counts: Tensor[Rank2, Int16]) -> Tensor[Rank2, Float32]:
    """Counts by hour and sensor become degrees, with NaN for a gap."""
    return tt.where(counts == MISSING, float("nan"), counts.astype(Float32) / 100)


def fill_gaps(degrees: Tensor[Rank2, Float32]) -> Tensor[Rank2, Float32]:
    """A gap takes the mean of its sensor."""
    is_present = ~degrees.isnan()
    total = tt.where(is_present, degrees, 0).sum(axis=0)
    return tt.where(is_present, degrees, total / is_present.sum(axis=0).astype(Float32))


def by_day(degrees: Tensor[Rank2, Float32]) -> Tensor[Rank3, Float32]:
    return tt.rearrange(degrees, "(day hour) sensor -> day sensor hour", hour=HOURS)


def summarise(days: Tensor[Rank3, Float32]) -> Tensor[Rank2, Float32]:
    """For each day, the mean and the range of every sensor."""
    return tt.concat((days.mean(axis=-1), days.max(axis=-1) - days.min(axis=-1)), axis=1)


def standardise(features: Tensor[Rank2, Float32]) -> Tensor[Rank2, Float32]:
    return (features - features.mean(axis=0)) / features.std(axis=0)


def is_unusual(scores: Tensor[Rank2, Float32]) -> Tensor[Rank1, Bool]:
    return (scores.abs() > 4).any(axis=1)


unusual_days = tt.jit(tt.compose(calibrate, fill_gaps, by_day, summarise, standardise, is_unusual))


def simulate(key: tt.random.Key, days: int, sensors: int, hot_day: int) -> Tensor[Rank2, Int16]:
    """A daily cycle with noise and gaps, in which one day is six degrees too warm."""
    for_noise, for_gaps = tt.random.split(key)
    hours = tt.arange(days * HOURS)[:, None]
    cycle = 15 + 5 * tt.sin(hours.astype(Float32) * (6.283 / HOURS))
    degrees = cycle + tt.random.normal(for_noise, (days * HOURS, sensors))
    counts = (tt.where(hours // HOURS == hot_day, degrees + 6, degrees) * 100).astype(Int16)
    return tt.where(tt.random.bernoulli(for_gaps, 0.02, counts.shape), MISSING, counts)


def main() -> None:
    flags = unusual_days(simulate(tt.random.key(0), days=60, sensors=4, hot_day=41))
    print("unusual days:", tt.arange(len(flags))[flags].tolist())


if __name__ == "__main__":
    main()
