"""What transforms are tested against: finite differences, and Python loops."""

import numpy as np

import typedtensor as tt

STEP = 1e-5


def normal(seed, *shape, dtype=np.float64):
    return tt.asarray(np.random.default_rng(seed).standard_normal(shape).astype(dtype))


def random_like(tree, rng):
    """Normal values for the inexact leaves, and zeros for the others."""

    def leaf(x):
        values = np.zeros(x.shape)
        if issubclass(x.dtype, tt.Inexact):
            values = values + rng.standard_normal(x.shape)
        if issubclass(x.dtype, tt.Complex):
            values = values + 1j * rng.standard_normal(x.shape)
        return tt.asarray(np.asarray(values, x.dtype.type))

    return tt.tree.map(leaf, tree)


def inexact_arrays(tree):
    return [x.numpy() for x in tt.tree.leaves(tree) if issubclass(x.dtype, tt.Inexact)]


def assert_close(actual, expected, tolerance=1e-9):
    actual, expected = tt.tree.leaves(actual), tt.tree.leaves(expected)
    assert [(x.shape, x.dtype) for x in actual] == [(x.shape, x.dtype) for x in expected]
    for x, y in zip(actual, expected, strict=True):
        np.testing.assert_allclose(x.numpy(), y.numpy(), rtol=tolerance, atol=tolerance)


def _pairing(cotangent, tangent):
    pairs = zip(inexact_arrays(cotangent), inexact_arrays(tangent), strict=True)
    return sum(np.sum(a * b).real for a, b in pairs)


def _moved(args, direction, step):
    def leaf(x, t):
        is_inexact = issubclass(x.dtype, tt.Inexact)
        return tt.asarray(np.asarray(x.numpy() + step * t.numpy())) if is_inexact else x

    return tt.tree.map(leaf, args, direction)


def assert_derivatives(f, *args, order=2, reverse=True):
    """Forward mode against central differences, and reverse mode against forward mode.

    For a higher order, both derivatives are then checked as functions in their own right.
    """
    rng = np.random.default_rng(order)
    direction = random_like(args, rng)
    compiled = tt.jit(f)
    result, tangent = tt.jvp(f, args, direction)
    assert_close(result, compiled(*args))
    ahead, behind = (inexact_arrays(compiled(*_moved(args, direction, h))) for h in (STEP, -STEP))
    for exact, high, low in zip(inexact_arrays(tangent), ahead, behind, strict=True):
        np.testing.assert_allclose(exact, (high - low) / (2 * STEP), rtol=1e-5, atol=1e-6)

    cotangent = random_like(result, rng)
    if reverse:
        pulled = tt.vjp(f, *args)[1](cotangent)
        expected = _pairing(cotangent, tangent)
        np.testing.assert_allclose(_pairing(pulled, direction), expected, rtol=1e-9, atol=1e-9)

    def both_modes(*args):
        pushed = tt.jvp(f, args, direction)[1]
        return (pushed, tt.vjp(f, *args)[1](cotangent)) if reverse else pushed

    if order > 1:
        assert_derivatives(both_modes, *args, order=order - 1, reverse=reverse)


def stacked(trees):
    return tt.tree.map(lambda *xs: tt.asarray(np.stack([x.numpy() for x in xs])), *trees)


def assert_maps_like_a_loop(f, args, in_axes):
    """Each of `in_axes` is an int or None, for one whole argument."""

    def example(number):
        return [
            x if axis is None else tt.asarray(np.asarray(x.numpy().take(number, axis)))
            for x, axis in zip(args, in_axes, strict=True)
        ]

    size = next(x.shape[axis] for x, axis in zip(args, in_axes, strict=True) if axis is not None)
    expected = stacked([f(*example(number)) for number in range(size)])
    assert_close(tt.vmap(f, in_axes)(*args), expected)
