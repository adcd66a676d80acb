"""Compares what an op gives with what its row's oracle does."""

import warnings

import ml_dtypes
import numpy as np

import typedtensor as tt

_WIDE = {"f": np.float64, "V": np.float64, "c": np.complex128}
"""By NumPy's kind. That of BFloat16 is V."""


def results_of(value):
    return list(value) if isinstance(value, tuple | list) else [value]


def strided(array):
    """The values of `array`, lying in memory transposed, reversed and with gaps."""
    spaced = np.repeat(np.flip(array).T[..., None], 2, axis=-1)
    return tt.asarray(spaced)[..., 1].T.flip()


def expected_results(row, call):
    """The oracle's results, computed in 64 bits and rounded to the dtype of the floats given."""
    inexact = [array.dtype for array in call.arrays if array.dtype.kind in _WIDE]
    widens = row.widens and inexact
    arrays = [a.astype(_WIDE.get(a.dtype.kind, a.dtype)) if widens else a for a in call.arrays]
    with np.errstate(all="ignore"), warnings.catch_warnings():
        warnings.simplefilter("ignore", RuntimeWarning)
        results = [np.asarray(each) for each in results_of(call(row.oracle, arrays))]
        return [_narrowed(each, inexact[0]) for each in results] if widens else results


def _narrowed(result, given):
    part = ml_dtypes.finfo(given).dtype
    if result.dtype.kind == "c":
        return result.astype(np.result_type(part, np.complex64))
    return result.astype(part) if result.dtype.kind == "f" else result


def assert_agrees(row, call, found):
    for tensor, expected in zip(results_of(found), expected_results(row, call), strict=True):
        actual = tensor.numpy()
        assert (actual.shape, actual.dtype) == (expected.shape, expected.dtype)
        if actual.dtype.kind not in _WIDE:
            np.testing.assert_array_equal(actual, expected)
            continue
        limits = ml_dtypes.finfo(actual.dtype)
        # A half float is rounded once from 32 bits, so it is at most one step out.
        tolerance = float(limits.eps) * (min(row.ulps, 1) if limits.bits == 16 else row.ulps)
        wide = _WIDE[actual.dtype.kind]
        met = [np.abs(each.astype(np.complex128)) for each in (expected, *call.arrays)]
        scale = max(each[np.isfinite(each)].max(initial=1) for each in met) if row.cancels else 0
        floor = float(limits.smallest_subnormal) * bool(row.ulps)
        np.testing.assert_allclose(
            actual.astype(wide), expected.astype(wide), tolerance, tolerance * scale + floor
        )
