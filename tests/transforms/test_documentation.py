"""The examples in the docstrings and in the manual hold."""

import doctest
import re
from pathlib import Path

import pytest

from typedtensor import check
from typedtensor.transforms import control, custom, derivatives, host_calls, staging, vectorize

DOCS = Path(__file__).parents[2] / "docs"


@pytest.mark.parametrize(
    "module",
    [check, control, custom, derivatives, host_calls, staging, vectorize],
    ids=lambda module: module.__name__,
)
def test_docstrings(module):
    failed, attempted = doctest.testmod(module)
    assert attempted and not failed


@pytest.mark.parametrize("page", ["transforms.md", "debugging.md"])
def test_the_manual_runs_and_prints_what_it_shows(page, capsys):
    def blocks(language):
        return re.findall(f"```{language}\n(.*?)```", (DOCS / page).read_text(), re.DOTALL)

    assert blocks("python")
    exec("\n".join(blocks("python")), {})
    assert capsys.readouterr().out == "".join(blocks("text"))
