"""Users' own code inside compiled programs: Python callbacks, and ops made of Numba kernels."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numba
import numpy as np
from numba.extending import is_jitted
from numpy.typing import NDArray

from typedtensor.core.host import read_only_array, to_tensor
from typedtensor.core.tensor import Tensor
from typedtensor.core.tracing import (
    EffectNotDueError,
    bind_all,
    is_looking_ahead,
    layouts_of,
    open_trace,
)
from typedtensor.core.trees import Structure, flatten
from typedtensor.ir.control import HostCall
from typedtensor.ir.graph import Spec
from typedtensor.transforms.arguments import (
    expect_function,
    expect_spec,
    flatten_specs,
    name_of,
    outside_traces,
    prefixed,
    spec_of,
)
from typedtensor.transforms.custom import custom_jvp


def callback(function: Callable[..., Any], result: Any, /, *args: Any, pure: bool = False) -> Any:
    """Calls `function(*args)` each time the program runs, with NumPy arrays for the tensors.

    Args:
        result: A `Spec` of what it returns, or a tree of them, or None if that is to be ignored.
        pure: Whether the call may be dropped if its result is unused, or shared with an equal one.

    >>> import numpy as np, typedtensor as tt
    >>> median = tt.jit(lambda x: tt.callback(np.median, tt.Spec((), tt.Float32), x))
    >>> median(tt.asarray([5.0, 1.0, 2.0])).item()
    2.0
    """
    expect_function("callback", "function", function)
    leaves, arguments = flatten(args)
    specs, structure = flatten_specs("callback", result, "result")
    host = _Callback(function, id(function), arguments, structure, tuple(specs), pure)
    if open_trace.get() is None:
        layouts_of(leaves)
        return structure.unflatten(host.tensors(*map(read_only_array, leaves)))
    return structure.unflatten(bind_all(HostCall(host, tuple(specs), is_pure=pure), *leaves))


@dataclass(frozen=True)
class _Callback:
    """Equal for equal calls of one function, so that their programs are found again."""

    function: Callable[..., Any] = field(compare=False)
    identity: int
    arguments: Structure
    result: Structure
    specs: tuple[Spec, ...]
    is_pure: bool

    def __call__(self, *arrays: NDArray[Any]) -> list[NDArray[Any]]:
        if is_looking_ahead.get() and not self.is_pure:
            if self.specs:
                raise EffectNotDueError
            return []
        with outside_traces():
            return list(map(read_only_array, self.tensors(*arrays)))

    def tensors(self, *arrays: NDArray[Any]) -> list[Tensor]:
        returned = self.function(*self.arguments.unflatten(arrays))
        if not self.specs:
            return []
        name, role = f"callback of {name_of(self.function)}", "the result"
        with prefixed(name):
            values = self.result.leaves_of(returned, name=role, like="its Spec")
        return [
            expect_spec(name, path, _from_numpy(value), spec, "its Spec")
            for path, value, spec in zip(self.result.paths(role), values, self.specs, strict=True)
        ]


def _from_numpy(value: object) -> object:
    return to_tensor(value) if isinstance(value, np.ndarray) else value


def primitive(
    rule: Callable[..., Any], derivative: Callable[..., Any] | None = None
) -> Callable[[Callable[..., None]], Callable[..., Any]]:
    """Makes an op of a Numba kernel, which takes the arguments as arrays and then fills outputs.

    Args:
        rule: Takes the arguments, with a `Spec` for each tensor, to the `Spec` of the result or a
            tree of them. It may raise to refuse a call. The kernel gets an array of zeros for each.
        derivative: Takes `(primals, tangents)` to `(result, tangent)`, as for `custom_jvp`.

    >>> import typedtensor as tt
    >>> @tt.primitive(lambda x, decay: x)
    ... def smoothed(x, decay, out):
    ...     level = 0.0
    ...     for step in range(len(x)):
    ...         level = out[step] = decay * level + x[step]
    >>> smoothed(tt.ones((3,)), 0.5).tolist()
    [1.0, 1.5, 1.75]
    """
    expect_function("primitive", "rule", rule)

    def decorate(kernel: Callable[..., None]) -> Callable[..., Any]:
        compiled = kernel if is_jitted(kernel) else numba.njit(boundscheck=True, nogil=True)(kernel)
        name = name_of(kernel)

        def apply(*args: Any) -> Any:
            leaves, arguments = flatten(args)
            described = rule(*arguments.unflatten(map(spec_of, leaves)))
            specs, result = flatten_specs(name, described, "the result of its rule")
            call = HostCall(_Kernel(compiled, arguments, tuple(specs)), tuple(specs), is_pure=True)
            return result.unflatten(bind_all(call, *leaves))

        # Not `wraps`: the kernel's signature has the outputs too.
        apply.__name__, apply.__qualname__, apply.__doc__ = name, name, kernel.__doc__
        if derivative is None:
            return apply
        differentiable = custom_jvp(apply)
        differentiable.defjvp(derivative)
        return differentiable

    return decorate


@dataclass(frozen=True)
class _Kernel:
    function: Callable[..., None]
    arguments: Structure
    specs: tuple[Spec, ...]

    def __call__(self, *arrays: NDArray[Any]) -> Sequence[NDArray[Any]]:
        outputs = [np.zeros(shape, dtype.type) for shape, dtype in self.specs]
        self.function(*self.arguments.unflatten(arrays), *outputs)
        return outputs
