"""The files in `cases/` say with `# E:` comments what mypy must report, and it reports no more."""

import importlib

import pytest

import typedtensor as tt
from tests.checker import harness

FILES = sorted(harness.CASES.glob("*.py"))
RUNNABLE = [
    importlib.import_module(f"tests.checker.cases.{n}") for n in ("bug_kinds", "transforms")
]
TWINS = [
    pytest.param(module, name.removeprefix("wrong_"), id=name)
    for module in RUNNABLE
    for name in vars(module)
    if name.startswith("wrong_")
]


@pytest.fixture(scope="module")
def reports(tmp_path_factory):
    """From a cold cache, in which the library is checked in the same run."""
    config = harness.configure(tmp_path_factory.mktemp("cold"), python_version="3.12")
    return harness.check(config, *FILES)


@pytest.mark.parametrize("path", FILES, ids=lambda path: path.stem)
def test_the_expected_errors_and_no_others(reports, path):
    problems = harness.differences(reports, path)
    assert not problems, "\n".join(problems)


def test_the_library_is_clean_under_the_plugin(reports):
    assert [report for report in reports if "cases" not in report.path] == []


def test_a_warm_cache_gives_the_same_verdicts(reports, config, tmp_path):
    """The library and `reexports` come from the cache, and the files that use them are new."""
    harness.check(config, harness.CASES / "reexports.py")
    copies = [tmp_path / path.name for path in FILES if path.stem != "reexports"]
    for copy in copies:
        copy.write_text((harness.CASES / copy.name).read_text())
    warm = harness.check(config, harness.CASES / "reexports.py", *copies)
    assert sorted(report[1:] for report in warm) == sorted(report[1:] for report in reports)


@pytest.mark.parametrize(("module", "name"), TWINS)
def test_the_run_refuses_in_the_words_of_mypy_and_the_twin_runs(reports, module, name):
    wrong = getattr(module, f"wrong_{name}")
    lines = {line for _, _, line in wrong.__code__.co_lines()}
    path = harness.CASES / f"{module.__name__.rpartition('.')[2]}.py"
    [report] = [each for each in harness.errors_in(reports, path) if each.line in lines]
    with pytest.raises(tt.ShapeError if report.code == "tensor-shape" else tt.DTypeError) as raised:
        wrong()
    assert str(raised.value) == report.message
    getattr(module, f"right_{name}")()
