"""The programs in the pages on types and errors do what the pages say."""

import re

import pytest

from tests.checker import harness

DOCS = harness.ROOT / "docs"
PROGRAMS = {
    f"{page.stem.replace('-', '_')}_page_{number}": (page.stem, source)
    for page in [DOCS / "types.md", *sorted(DOCS.glob("errors/*.md"))]
    for number, source in enumerate(re.findall(r"```python\n(.*?)```", page.read_text(), re.DOTALL))
}


@pytest.fixture(scope="module")
def reports(config):
    paths = [config.parent / f"{name}.py" for name in PROGRAMS]
    for path, (_, source) in zip(paths, PROGRAMS.values(), strict=True):
        path.write_text(f'# mypy: enable-error-code="tensor-unknown"\n{source}')
    return harness.check(config, *paths)


@pytest.mark.parametrize("name", PROGRAMS)
def test_program(reports, name):
    page, source = PROGRAMS[name]
    lines = enumerate(source.splitlines(), start=2)
    expected = {
        number: line.partition("# error: ")[2] for number, line in lines if "# error" in line
    }
    found = [report for report in reports if report.path == f"{name}.py"]
    assert [report.line for report in found] == list(expected)
    for report in found:
        assert expected[report.line] in report.message
        assert page in ("types", report.code)
    if not expected:
        exec(source, {"__name__": name})
