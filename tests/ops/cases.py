"""The form of a row of the op table, and the means by which a row makes up its calls."""

import random
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
from hypothesis import strategies as st

import typedtensor as tt
from typedtensor.shapes import dtypes


def family(*kinds):
    return tuple(dtype for dtype in dtypes.DATA_DTYPES if issubclass(dtype, kinds))


EVERY = dtypes.DATA_DTYPES
NUMERIC = family(tt.Numeric)
REAL = family(tt.Real)
INEXACT = family(tt.Inexact)
FLOATING = family(tt.Floating)
INTEGER = family(tt.Integer)
ORDERED = family(tt.Real, tt.Bool)
BITS = family(tt.Integer, tt.Bool)

_SPECIAL_FLOATS = (0.0, -0.0, 1.0, -1.0, 0.5, 2.5, np.inf, -np.inf, np.nan)


class Call:
    """The arguments of one call, with NumPy arrays in the place of tensors."""

    def __init__(self, *args, **kwargs):
        self.args, self.kwargs = args, kwargs
        self.arrays = []
        _mapped((args, kwargs), self.arrays.append)

    def __call__(self, function, arrays=None):
        """Calls `function`, with `arrays` in the place of `self.arrays` if they are given."""
        unused = iter(self.arrays if arrays is None else arrays)
        args, kwargs = _mapped((self.args, self.kwargs), lambda _: next(unused))
        return function(*args, **kwargs)

    def __repr__(self):
        return f"Call(*{self.args}, **{self.kwargs})"


def _mapped(value, function):
    if isinstance(value, np.ndarray):
        return function(value)
    if isinstance(value, tuple | list):
        return type(value)([_mapped(item, function) for item in value])
    if isinstance(value, dict):
        return {name: _mapped(item, function) for name, item in value.items()}
    return value


class Maker:
    """Makes arguments of one dtype. `choose` picks one item of a sequence.

    Smooth arguments suit finite differences: small, not empty, finite, and far from ties and zero.
    """

    def __init__(self, choose, dtype, smooth=False):
        self.choose, self.dtype, self.smooth = choose, dtype, smooth
        self.rng = np.random.default_rng(choose(range(1 << 16)))

    def pick(self, *options):
        return self.choose(options)

    def flag(self):
        return self.pick(False, True)

    def between(self, low, high):
        return self.choose(range(low, high + 1))

    def size(self, least=0):
        sizes = (2, 3, 1) if self.smooth else (3, 2, 5, 1, 4, 17, 0)
        return self.choose([size for size in sizes if size >= least])

    def shape(self, least_rank=0, most_rank=3, least_size=0):
        rank = self.choose([r for r in (2, 1, 3, 0, 4) if least_rank <= r <= most_rank])
        return tuple(self.size(least_size) for _ in range(rank))

    def stretchable(self, shape):
        """A shape that broadcasts to `shape`."""
        kept = shape[self.pick(0, 0, *range(len(shape) + 1)) :]
        return tuple(self.pick(size, size, 1) for size in kept)

    def axis(self, rank):
        return self.between(-rank, rank - 1)

    def order(self, rank):
        left = list(range(rank))
        return tuple(left.pop(self.choose(range(len(left)))) for _ in range(rank))

    def axes(self, rank):
        """None, one axis, or a tuple of them."""
        chosen = self.order(rank)[: self.between(0, rank)]
        return self.pick(*([self.axis(rank)] * 2 if rank else []), None, chosen)

    def array(self, shape=None, positive=False, special=False):
        """Values of moderate size. If `special`, NaN, infinities and extreme integers join them."""
        shape = self.shape() if shape is None else shape
        special = special and not self.smooth
        if self.dtype is tt.Bool:
            return self.mask(shape)
        if issubclass(self.dtype, tt.Integer):
            limits = np.iinfo(self.dtype.type)
            low = 1 if positive else max(limits.min, -9)
            values = self.rng.integers(low, 10, shape, self.dtype.type)
            rare = np.array([low if positive else limits.min, limits.max], self.dtype.type)
        else:
            values, rare = self._reals(shape, positive), _SPECIAL_FLOATS
            if issubclass(self.dtype, tt.Complex):
                values, special = values + 1j * self._reals(shape, positive), False
        if special:
            values = np.where(self.rng.random(shape) < 0.2, self.rng.choice(rare, shape), values)
        return np.asarray(values).astype(self.dtype.type)

    def scalar(self, positive=False):
        """A Python number that fits the dtype."""
        return self.array((), positive).item()

    def operand(self, shape, **options):
        """An array that broadcasts to `shape`, or now and then a scalar."""
        if self.pick(False, False, False, True):
            return self.scalar(options.get("positive", False))
        return self.array(self.stretchable(shape), **options)

    def mask(self, shape):
        return np.asarray(self.rng.random(shape) < 0.5)

    def positions(self, shape, size, wrap=True):
        """Indices into an axis of `size`, which is not 0."""
        dtype = self.pick(np.int64, np.int64, np.int32, np.uint8)
        low = -size if wrap and dtype is not np.uint8 else 0
        return np.asarray(self.rng.integers(low, min(size, 256), shape, dtype))

    def _reals(self, shape, positive):
        count = int(np.prod(shape))
        strata = self.rng.permutation(count) + self.rng.uniform(0.2, 0.8, count)
        magnitudes = (0.2 + 1.2 * strata / max(count, 1)).reshape(shape)
        return magnitudes if positive else magnitudes * self.rng.choice([-1, 1], shape)


@dataclass(frozen=True)
class Row:
    """One op: how to make a valid call, and what NumPy or SciPy says of it."""

    name: str
    """The op's dotted name under `tt`, unless `function` is given."""
    make: Callable[[Maker], Call]
    oracle: Callable
    dtypes: tuple = EVERY
    differentiable: bool = True
    """In its floating arrays, where the call is smooth."""
    ulps: float = 0
    """The error allowed in a floating result."""
    cancels: bool = False
    """Whether the error goes with the largest value met, as in a sum, and not with each result."""
    jittable: bool = True
    widens: bool = True
    """Whether the oracle is given floats as 64-bit ones, and its result is rounded back."""
    function: Callable | None = field(default=None, repr=False)

    @property
    def op(self):
        found = tt
        for part in () if self.function else self.name.split("."):
            found = getattr(found, part)
        return self.function or found

    def example(self, seed, dtype=None, smooth=False):
        """One call, without Hypothesis."""
        choose = random.Random(f"{self.name} {seed}").choice
        return self.make(Maker(choose, dtype or choose(self.dtypes), smooth))

    def calls(self, dtypes=None, smooth=False):
        """A Hypothesis strategy for calls."""

        @st.composite
        def strategy(draw):
            def choose(options):
                return options[draw(st.integers(0, len(options) - 1))]

            return self.make(Maker(choose, choose(dtypes or self.dtypes), smooth))

        return strategy()
