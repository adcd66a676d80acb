"""Types that only the mypy plugin makes. They show in `reveal_type`; no value is ever one."""

from typing import TYPE_CHECKING, Any, Generic, TypeVar

if TYPE_CHECKING:
    # Covariant, so that mypy can join two formulas, as it must for `max(2 * n, 3 * n)`.
    _A = TypeVar("_A", bound=int, covariant=True)
    _B = TypeVar("_B", bound=int, covariant=True)
    _Recipe = TypeVar("_Recipe", covariant=True)
    _Record = TypeVar("_Record", covariant=True)
    _Anything: Any = object

    class _Formula(int):
        def __eq__(self, other: object) -> bool:
            """Declared so that mypy does not take different formulas for different values."""

    class Add(_Formula, Generic[_A, _B]): ...

    class Sub(_Formula, Generic[_A, _B]): ...

    class Mul(_Formula, Generic[_A, _B]): ...

    class Div(_Formula, Generic[_A, _B]): ...

    class Transformed(Generic[_Recipe]):
        """A function that `grad`, `vmap`, `compose` or `partial` made, with how it was made."""

        __name__: str

        def __call__(self, *args: Any, **kwargs: Any) -> Any: ...

    class Stacked(_Anything, Generic[_A, _Record]):  # type: ignore[misc]
        """A record whose tensors all have one more axis in front, as `vmap` and `scan` return."""

        def __getattr__(self, name: str) -> Any: ...
