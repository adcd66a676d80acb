"""Checkers that cannot load the plugin stay quiet, and both ends of mypy's range agree."""

import subprocess
import sys
import sysconfig
import tomllib
import venv
from pathlib import Path

import pytest
from packaging.requirements import Requirement

from tests.checker import harness

PROJECT = tomllib.loads((harness.ROOT / "pyproject.toml").read_text())["project"]
SUPPORTED = Requirement(PROJECT["optional-dependencies"]["mypy"][0])
OLDEST = next(f"mypy=={bound.version}" for bound in SUPPORTED.specifier if bound.operator == ">=")


@pytest.mark.parametrize(
    "command",
    [["pyright", "--pythonpath"], ["pyrefly", "check", "--python-interpreter-path"]],
    ids=lambda command: command[0],
)
def test_the_examples_are_clean_without_the_plugin(command):
    finished = harness.run("-m", *command, sys.executable, "examples", cwd=harness.ROOT)
    assert finished.returncode == 0, finished.stdout + finished.stderr
    assert "0 errors" in finished.stdout + finished.stderr


@pytest.mark.parametrize("requirement", [OLDEST, str(SUPPORTED)], ids=["oldest", "newest"])
def test_the_cases_hold_at_this_end_of_the_range(requirement, tmp_path):
    venv.create(tmp_path / "venv", with_pip=True)
    python = Path(sysconfig.get_path("scripts", vars={"base": tmp_path / "venv"}), "python")
    subprocess.run([python, "-m", "pip", "install", "--quiet", requirement], check=True)
    # That environment holds mypy alone, and finds the packages to check against in this one.
    config = harness.configure(
        tmp_path, python_version="3.12", python_executable=sys.executable, native_parser=True
    )
    files = sorted(harness.CASES.glob("*.py"))
    reports = harness.check(config, *files, python=python)
    problems = [problem for path in files for problem in harness.differences(reports, path)]
    assert not problems, "\n".join(problems)
