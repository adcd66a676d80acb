import json
import sys

import typedtensor as tt


def test_a_profile_has_each_kernels_line_bytes_and_operations(tmp_path):
    @tt.jit
    def layer(x, w, b):
        return x @ w + b

    line = sys._getframe().f_lineno - 2
    arguments = tt.ones((10, 20)), tt.ones((20, 30)), tt.ones((30,))
    with tt.profile() as timings:
        layer(*arguments)
        layer(*arguments)
    layer(*arguments)

    first, second = timings.events
    assert first.source == f"test_profile.py:{line}"
    assert first.nbytes == 4 * (10 * 20 + 20 * 30 + 30 + 10 * 30)
    assert first.flops == 2 * 10 * 20 * 30 + 10 * 30
    assert 0 < first.duration_ns <= second.start_ns - first.start_ns
    header, row = str(timings).splitlines()
    assert "GFLOP/s" in header
    assert row.split()[:2] == ["100.0%", "2"]

    timings.save_chrome_trace(tmp_path / "trace.json")
    events = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    assert [(each["name"], each["ph"]) for each in events] == [(first.kernel, "X")] * 2
