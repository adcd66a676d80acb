"""Threads, processes, the buffer pool and the disk cache."""

import os
import signal
import subprocess
import sys
import textwrap
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import typedtensor as tt
from typedtensor.backends import disk_cache
from typedtensor.backends.cpu import memory, threads

ROOT = Path(__file__).parents[2]

DIGEST = """
import hashlib, numpy as np, typedtensor as tt
x = tt.asarray(np.random.default_rng(0).standard_normal((3001, 517), np.float32))
results = x.sum(), x.sum(0), x.tanh().sum(1), x.T @ x, x[:, :9].T @ x[:, :11]
print(hashlib.sha256(b"".join(each.tobytes() for each in results)).hexdigest())
"""


def python(source, **environment):
    command = [sys.executable, "-c", textwrap.dedent(source)]
    done = subprocess.run(
        command, env=os.environ | environment, cwd=ROOT, capture_output=True, text=True, timeout=300
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_importing_loads_nothing_heavy():
    loaded = python("import sys, typedtensor; print(*sys.modules)").split()
    assert not {"numpy", "numba", "beartype", "jaxtyping"}.intersection(loaded)


def test_several_threads_may_be_the_first_to_use_it():
    source = """
        import sys, threading, typedtensor as tt
        from concurrent.futures import ThreadPoolExecutor
        sys.setswitchinterval(1e-4)
        uses = [
            lambda: tt.ones((3,)).sum(),
            lambda: tt.check.that(True),
            lambda: tt.grad(lambda x: x * x)(1.0),
            lambda: tt.random.normal(tt.random.key(0), (3,)),
            lambda: (tt.nn.Linear, tt.optim.adam),
            lambda: (tt.io.save, tt.callback),
        ]
        start = threading.Barrier(len(uses))
        with ThreadPoolExecutor(len(uses)) as callers:
            list(callers.map(lambda use: (start.wait(), use()), uses))
    """
    for _ in range(3):
        python(source)


def test_the_bits_do_not_depend_on_the_thread_count():
    assert len({python(DIGEST, TYPEDTENSOR_NUM_THREADS=count) for count in "125"}) == 1


def test_many_threads_share_one_compiled_function():
    function = tt.jit(lambda x: (x @ x.T).sum(1) + x.max())
    arrays = [np.full((200, 150), fill, np.float32) for fill in range(8)]

    def run(array):
        return {function(tt.asarray(array)).numpy().tobytes() for _ in range(100)}

    with ThreadPoolExecutor(8) as callers:
        for array, results in zip(arrays, callers.map(run, arrays), strict=True):
            assert results == {((array @ array.T).sum(1) + array.max()).tobytes()}


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no fork")
def test_a_forked_child_computes_and_exits():
    source = """
        import os, sys, typedtensor as tt
        x = tt.ones((1000, 1000))
        assert x.sum().item() == 1e6
        if os.fork() == 0:
            sys.exit(0 if (x @ x)[5, 5].item() == 1000 else 1)
        print(os.waitstatus_to_exitcode(os.wait()[1]))
    """
    assert python(source) == "0\n"


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no fork")
def test_a_fork_while_another_thread_compiles_leaves_the_child_free():
    source = """
        import os, signal, threading, time, typedtensor as tt
        from typedtensor.backends import disk_cache
        x = tt.ones((1000, 1000))
        x.sum()
        fetch, is_compiling = disk_cache.fetch, threading.Event()

        def slow_fetch(*arguments):
            is_compiling.set()
            time.sleep(0.5)
            return fetch(*arguments)

        disk_cache.fetch = slow_fetch
        threading.Thread(target=x.tanh).start()
        is_compiling.wait()
        if (child := os.fork()) == 0:
            os._exit(0 if x.max().item() == 1 else 1)
        signal.signal(signal.SIGALRM, lambda *_: os.kill(child, signal.SIGKILL))
        signal.alarm(30)
        print(os.waitstatus_to_exitcode(os.wait()[1]))
    """
    assert python(source) == "0\n"


def test_workers_that_cannot_start_only_cost_time():
    refusal = """
import threading
def refuse(thread):
    raise RuntimeError("can't start new thread")
threading.Thread.start = refuse
"""
    assert python(refusal + DIGEST, TYPEDTENSOR_NUM_THREADS="4") == python(DIGEST)


@pytest.mark.skipif(sys.platform == "win32", reason="Windows cannot send SIGINT to one process")
def test_ctrl_c_stops_a_native_loop():
    source = """
import signal, typedtensor as tt
signal.signal(signal.SIGINT, signal.default_int_handler)
spin = tt.jit(lambda x: tt.while_loop(lambda x: x > 0, lambda x: x * 1.0001, x))
spin(tt.asarray(-1.0))
print("ready", flush=True)
spin(tt.asarray(1.0))
"""
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", source], cwd=ROOT, text=True, **pipes) as child:
        try:
            assert child.stdout.readline() == "ready\n"
            time.sleep(0.2)
            child.send_signal(signal.SIGINT)
            assert "KeyboardInterrupt" in child.communicate(timeout=60)[1]
        finally:
            child.kill()


def test_the_disk_cache_is_used_and_survives_damage(tmp_path):
    def run():
        digest = python(DIGEST, TYPEDTENSOR_CACHE_DIR=str(tmp_path))
        return digest, {path: path.stat().st_ino for path in (tmp_path / "kernels").iterdir()}

    digest, entries = run()
    assert entries
    assert run() == (digest, entries)
    first, second, *_ = entries
    first.write_bytes(first.read_bytes()[:-100])
    second.write_bytes(b"")
    assert run()[0] == digest
    assert second.stat().st_size > 0


def test_a_cache_folder_that_cannot_be_made_only_costs_time(tmp_path):
    (tmp_path / "file").touch()
    assert python(DIGEST, TYPEDTENSOR_CACHE_DIR=str(tmp_path / "file")) == python(DIGEST)


def test_it_runs_where_numba_has_no_folder_to_cache_in():
    # With only this locator and no folder for it, Numba is as in a read-only container.
    settings = {"NUMBA_CACHE_LOCATOR_CLASSES": "UserProvidedCacheLocator", "NUMBA_CACHE_DIR": ""}
    assert python(DIGEST, **settings) == python(DIGEST)


def test_a_disabled_jit_is_named_as_the_cause():
    source = """
        import typedtensor as tt
        try:
            tt.ones((3,))
        except RuntimeError as error:
            print(error)
    """
    assert "NUMBA_DISABLE_JIT" in python(source, NUMBA_DISABLE_JIT="1")


def test_the_cache_stays_put_when_the_working_folder_changes(tmp_path):
    (tmp_path / "elsewhere" / "cache" / "kernels").mkdir(parents=True)
    source = f"""
        import os, typedtensor as tt
        os.chdir({str(tmp_path)!r})
        x = tt.ones((5,))
        os.chdir("elsewhere")
        x.tanh()
    """
    python(source, TYPEDTENSOR_CACHE_DIR="cache", PYTHONPATH=str(ROOT))
    assert len(list(tmp_path.glob("cache/kernels/*"))) == 2
    assert not list(tmp_path.glob("elsewhere/cache/kernels/*"))


def test_the_disk_cache_drops_its_oldest_entries_and_no_other_files(tmp_path):
    names = [f"{disk_cache.PREFIX}{number}" for number in range(5)] + ["users_own.cu"]
    for age, name in enumerate(names):
        (tmp_path / name).write_bytes(bytes(100))
        os.utime(tmp_path / name, (1000 - age,) * 2)
    disk_cache.drop_oldest(tmp_path, 250)
    assert sorted(path.name for path in tmp_path.iterdir()) == [*names[:2], names[-1]]


def test_memory_is_reused_only_once_every_view_is_gone():
    view = (tt.ones((100_000,)) * 3)[10:].numpy()
    others = [tt.zeros((100_000,)) for _ in range(4)]
    assert (view == 3).all()
    address = others.pop().numpy().ctypes.data
    assert tt.zeros((100_000,)).numpy().ctypes.data == address


def test_the_pool_keeps_no_more_than_its_limit(monkeypatch):
    monkeypatch.setattr(memory, "IDLE_LIMIT", 5 << 20)
    leases = [memory.size_class(megabytes << 20).lease() for megabytes in (1, 2, 2, 3, 4, 9)]
    del leases
    assert 0 < memory._idle_bytes() <= 5 << 20


def test_a_shape_too_large_for_memory_raises():
    with pytest.raises(MemoryError):
        tt.zeros((1 << 30, 1 << 30))


def test_sizes_that_take_turns_keep_their_blocks():
    small, large = memory.size_class(3 << 20), memory.size_class(7 << 20)
    memory._shrink_to(0)
    small.lease()
    large.lease()
    assert len(small.idle) == len(large.idle) == 1


def test_the_thread_count_keeps_to_a_containers_quota(tmp_path):
    limit = tmp_path / "cpu.max"
    unlimited = threads._usable_cores(limit)
    for text, expected in ("max 100000", unlimited), ("50000 100000", 1), ("9999 1", unlimited):
        limit.write_text(text)
        assert threads._usable_cores(limit) == expected
