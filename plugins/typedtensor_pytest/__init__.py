"""A pytest plugin: `--typedtensor-packages=NAME` enforces every annotation of a package.

pytest loads this module in every project where typedtensor is installed, so it imports nothing
of typedtensor until the option is given.
"""

import sys

import pytest

_HELP = "comma-separated packages or modules whose annotations are enforced while the tests run"


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("typedtensor")
    group.addoption("--typedtensor-packages", action="append", metavar="NAMES", help=_HELP)


@pytest.hookimpl(tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config) -> None:
    """Acts before any conftest.py, which may import the packages."""
    options = early_config.known_args_namespace.typedtensor_packages or []
    names = [name for option in options for name in option.replace(",", " ").split()]
    if not names:
        return
    if imported := [name for name in names if name in sys.modules]:
        raise pytest.UsageError(
            f"--typedtensor-packages: {', '.join(imported)} was imported before pytest began, "
            "perhaps by another plugin, so its annotations cannot be enforced"
        )

    from typedtensor_pytest.importing import CheckingFinder

    finder = CheckingFinder(names)
    sys.meta_path.insert(0, finder)
    early_config.add_cleanup(lambda: sys.meta_path.remove(finder))
    early_config.pluginmanager.register(_Report(finder.unused))


class _Report:
    """Tells of a misspelt name, which would otherwise look like a package without mistakes."""

    def __init__(self, unused: set[str]) -> None:
        self._unused = unused

    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> None:
        if self._unused and not terminalreporter.config.pluginmanager.has_plugin("dsession"):
            names = ", ".join(sorted(self._unused))
            message = f"--typedtensor-packages: nothing checked in {names}, which no test imported"
            terminalreporter.write_line(message, yellow=True)
