"""Runs mypy with the plugin, and reads what it says and what a case file expects."""

import os
import re
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).parents[2]
CASES = Path(__file__).parent / "cases"

_REPORT = re.compile(r"(.+?):(\d+): (error|note): (.*?)(?:  \[([\w-]+)\])?")
_MARKER = re.compile(r"# E: ([\w-]+)(?:: (.*))?$")


class Report(NamedTuple):
    path: str
    line: int
    severity: str
    message: str
    code: str | None


def configure(folder, plugins="typedtensor_mypy", **options):
    """Writes the settings that the docs ask for, under `--strict`, and gives their path."""
    settings = {
        "plugins": plugins,
        "strict": True,
        "allow_redefinition": True,
        "show_traceback": True,
        "cache_dir": folder / "cache",
        "mypy_path": os.pathsep.join(map(str, (ROOT, ROOT / "stubs"))),
        **options,
    }
    lines = ["[mypy]", *(f"{name} = {value}" for name, value in settings.items())]
    # jaxtyping imports JAX where it is installed, which takes mypy seconds to read.
    lines += ["[mypy-jax.*]", "follow_imports = skip", "follow_imports_for_stubs = True"]
    path = folder / "mypy.ini"
    path.write_text("\n".join(lines))
    return path


def run(*arguments, cwd, python=sys.executable):
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(map(str, (ROOT, ROOT / "plugins")))}
    command = [python, *map(str, arguments)]
    return subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True)


def check(config, *arguments, python=sys.executable):
    finished = run(
        "-m", "mypy", "--config-file", config, *arguments, cwd=config.parent, python=python
    )
    assert finished.returncode in (0, 1) and not finished.stderr, (
        finished.stdout[-4000:] + finished.stderr
    )
    return parse(finished.stdout)


def parse(output):
    matches = filter(None, map(_REPORT.fullmatch, output.splitlines()))
    return [Report(m[1], int(m[2]), m[3], m[4], m[5]) for m in matches]


def errors_in(reports, path):
    return [r for r in reports if r.severity == "error" and Path(r.path).name == path.name]


def differences(reports, path):
    """Where mypy's errors differ from the file's `# E: code` and `# E: code: words` comments."""
    found = errors_in(reports, path)
    problems = []
    for number, line in enumerate(path.read_text().splitlines(), start=1):
        here = [report for report in found if report.line == number]
        marker = _MARKER.search(line)
        expected = [marker[1]] if marker else []
        if [report.code for report in here] != expected or (
            marker and (marker[2] or "") not in here[0].message
        ):
            said = [f"{report.message} [{report.code}]" for report in here]
            problems.append(f"{path.name}:{number}: {line.strip()}\n    mypy: {said}")
    return problems
