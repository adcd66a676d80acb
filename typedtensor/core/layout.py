"""How a tensor's elements lie in memory."""

from __future__ import annotations

from dataclasses import dataclass
from functools import lru_cache
from weakref import WeakValueDictionary

from typedtensor.ir.graph import Sizes, Spec
from typedtensor.ir.movement import View


@dataclass(frozen=True, eq=False, slots=True, weakref_slot=True)
class Layout:
    """A spec, and the strides of its axes in elements.

    Equal layouts are one object, so that a call finds its program by hashing a few addresses.
    """

    spec: Spec
    strides: Sizes

    @staticmethod
    def of(spec: Spec, strides: Sizes | None = None) -> Layout:
        """The one layout with this spec and these strides, which default to row-major ones."""
        if strides is None:
            return _dense(spec)
        key = spec, View.of(spec.shape, strides).strides
        return _LAYOUTS.get(key) or _LAYOUTS.setdefault(key, Layout(*key))

    @property
    def view(self) -> View:
        return View(self.spec.shape, self.strides)


_LAYOUTS: WeakValueDictionary[tuple[Spec, Sizes], Layout] = WeakValueDictionary()


@lru_cache(maxsize=1024)
def _dense(spec: Spec) -> Layout:
    return Layout.of(spec, View.dense(spec.shape).strides)
