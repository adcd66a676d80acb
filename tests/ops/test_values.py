"""Every row of the op table agrees with its oracle."""

import os

import pytest
from hypothesis import HealthCheck, Phase, given, settings, strategies as st

import typedtensor as tt
from tests.ops.agreement import assert_agrees, strided
from tests.ops.table import TABLE
from typedtensor import ops

every_row = pytest.mark.parametrize("row", TABLE, ids=lambda row: row.name)

seeded = settings(
    max_examples=int(os.environ.get("OP_EXAMPLES", 12)),
    derandomize=True,
    database=None,
    phases=[Phase.generate],
    deadline=None,
    suppress_health_check=list(HealthCheck),
)


@every_row
def test_in_every_dtype(row):
    for seed, dtype in enumerate(row.dtypes):
        call = row.example(seed, dtype)
        assert_agrees(row, call, call(row.op, map(tt.asarray, call.arrays)))


@every_row
@seeded
@given(data=st.data())
def test_eagerly_and_under_jit(row, data):
    call = data.draw(row.calls())
    tensors = list(map(data.draw(st.sampled_from([tt.asarray, strided])), call.arrays))
    assert_agrees(row, call, call(row.op, tensors))
    if row.jittable:
        assert_agrees(row, call, tt.jit(lambda *traced: call(row.op, traced))(*tensors))


def test_every_op_has_a_row():
    without_tensor_results = {"asarray", "compose", "isdtype", "pipe"}
    assert set(ops.__all__) - {row.name for row in TABLE} == without_tensor_results
