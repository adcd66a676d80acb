from pathlib import Path

from tests.checker import harness


def test_mypy_knows_the_exact_types(tmp_path):
    program = Path(__file__).with_name("typed_program.py")
    reports = harness.check(harness.configure(tmp_path), program)
    assert not harness.differences(reports, program)
