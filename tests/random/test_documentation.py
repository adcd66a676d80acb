"""The examples in the docstrings and in the manual hold."""

import doctest
import inspect
import re
from pathlib import Path

import pytest

import typedtensor as tt

FUNCTIONS = dict(inspect.getmembers(tt.random, inspect.isfunction))
MANUAL = (Path(__file__).parents[2] / "docs" / "random.md").read_text()


@pytest.mark.parametrize("name", FUNCTIONS)
def test_has_a_true_example_and_a_row_in_the_manual(name):
    example = doctest.DocTestParser().get_doctest(
        FUNCTIONS[name].__doc__, {"tt": tt}, name, None, 0
    )
    failed, attempted = doctest.DocTestRunner().run(example)
    assert attempted and not failed
    assert f"| `{name}(" in MANUAL


def test_the_manual_runs():
    names = {}
    exec(re.search(r"```python\n(.*?)```", MANUAL, re.DOTALL)[1], names)
    assert names["draws"].shape == (10, 5)
