"""Every public op has an example in its docstring, and the example holds."""

import doctest
import math

import pytest

import typedtensor as tt
from typedtensor import ops
from typedtensor.ops.indexing import getitem
from typedtensor.ops.updates import Place

DOCUMENTED = [getattr(ops, name) for name in ops.__all__]
DOCUMENTED += [tt.special.erf, tt.special.erfc, getitem, Place]


@pytest.mark.parametrize("op", DOCUMENTED, ids=lambda op: op.__name__)
def test_example(op):
    names = {"tt": tt, "math": math}
    example = doctest.DocTestParser().get_doctest(op.__doc__, names, op.__name__, None, None)
    failed, attempted = doctest.DocTestRunner().run(example)
    assert attempted and not failed
