"""What the plugin adds to mypy's time on 3,000 lines of model code.

Run it with `python -m benchmarks.checker`. It reports CPU time, the least of several runs.
"""

import argparse
import math
import os
import resource
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

MODELS = Path(__file__).parents[1] / "tests/checker/cases/models.py"
LINES = 3000


def cpu_seconds(folder: Path, plugins: str) -> float:
    settings = (
        f"plugins = {plugins}\nstrict = True\nallow_redefinition = True\npython_version = 3.12"
    )
    (folder / "mypy.ini").write_text(f"[mypy]\n{settings}\n")
    # An installed package has its bytecode, which a checkout may have been told not to write.
    bytecode = {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": str(folder / ".bytecode")}
    command = [sys.executable, "-m", "mypy", "."]
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    finished = subprocess.run(command, cwd=folder, env=os.environ | bytecode, capture_output=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    # Without the plugin mypy has false errors to report, so only there may it fail.
    if finished.returncode > (0 if plugins else 1):
        raise SystemExit(finished.stdout.decode() + finished.stderr.decode())
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def measure(folder: Path, plugins: str, is_cold: bool, run: int) -> float:
    """Every model file is new to mypy. Unless `is_cold`, its cache holds all that they import."""
    source = MODELS.read_text()
    folder.mkdir(exist_ok=True)
    for copy in range(math.ceil(LINES / source.count("\n"))):
        (folder / f"models_{copy}.py").write_text(f"{source}# {is_cold} {run}\n")
    if is_cold:
        shutil.rmtree(folder / ".mypy_cache", ignore_errors=True)
    return cpu_seconds(folder, plugins)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=5)
    runs = range(parser.parse_args().runs)
    print(f"{'':16}{'mypy alone':>12}{'with plugin':>13}{'added':>8}")
    with tempfile.TemporaryDirectory() as scratch:
        for label, is_cold in (("cold cache", True), ("imports cached", False)):
            times = [
                [
                    measure(Path(scratch, f"with_{p}"), p, is_cold, run)
                    for p in ("", "typedtensor_mypy")
                ]
                for run in runs
            ]
            alone, with_plugin = map(min, zip(*times, strict=True))
            print(f"{label:16}{alone:11.2f}s{with_plugin:12.2f}s{with_plugin / alone - 1:8.0%}")


if __name__ == "__main__":
    main()
