import pytest

from tests.checker import harness


@pytest.fixture(scope="session")
def config(tmp_path_factory):
    """Settings whose cache all tests share, so that mypy reads the library once."""
    return harness.configure(tmp_path_factory.mktemp("mypy"), python_version="3.12")
