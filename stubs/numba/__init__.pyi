from collections.abc import Callable
from typing import Generic, ParamSpec, TypeVar

from numba import types as types

_P = ParamSpec("_P")
_R = TypeVar("_R")

class _Dispatcher(Generic[_P, _R]):
    def __call__(self, *args: _P.args, **kwargs: _P.kwargs) -> _R: ...
    def compile(self, signature: str | tuple[types.Type, ...]) -> Callable[_P, _R]: ...

class _Decorator:
    def __call__(self, function: Callable[_P, _R]) -> _Dispatcher[_P, _R]: ...

def njit(
    *,
    nogil: bool = ...,
    boundscheck: bool = ...,
    cache: bool = ...,
    error_model: str = ...,
    _nrt: bool = ...,
) -> _Decorator: ...
def typeof(value: object) -> types.Type: ...
