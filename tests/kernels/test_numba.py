import importlib
import multiprocessing
import sys
from dataclasses import replace

import pytest
import torch
from numba.core import caching

from holder.kernels import ops
from holder.kernels.graph import PreparedGraph
from holder.kernels.numba import launch, runtime
from holder.support.errors import HolderError


@pytest.fixture(autouse=True)
def many_chunks(monkeypatch):
    monkeypatch.setenv("HOLDER_BACKEND", "numba")
    monkeypatch.setattr(launch, "CHUNK_WORK", 500)


def results():
    torch.manual_seed(0)
    graph = PreparedGraph.from_edge_index(torch.randint(200, (2, 900)), 200)
    shapes = (200, 21), (900, 21), (graph.max_size, 21), (21,)
    inputs = values, edge, table, row = [torch.randn(shape, requires_grad=True) for shape in shapes]
    out = ops.sorted_sum(graph, values, edge, table, row, room=graph.max_size)
    out = out * ops.adaptive_relu(graph, values, edge, table[:5], row, row.sigmoid())
    return [out.detach(), *torch.autograd.grad(out.sum(), inputs)]


def test_chunks_add_up_and_threads_change_no_bit(monkeypatch):
    monkeypatch.setattr(torch, "get_num_threads", lambda: 1)
    serial = results()
    for threads in (2, 5):
        monkeypatch.setattr(torch, "get_num_threads", lambda threads=threads: threads)
        torch.testing.assert_close(results(), serial, rtol=0, atol=0)
    monkeypatch.setenv("HOLDER_BACKEND", "torch")
    torch.testing.assert_close(results(), serial, rtol=1e-3, atol=1e-2)


@pytest.mark.filterwarnings("ignore:.*fork")
def test_kernels_run_in_a_forked_loader_worker(monkeypatch):
    monkeypatch.setattr(torch, "get_num_threads", lambda: 2)
    expected = results()[0]
    assert runtime._pool is not None

    def in_worker(_):
        return runtime._pool is None, results()[0]

    fork = multiprocessing.get_context("fork")
    loader = torch.utils.data.DataLoader(
        [0], num_workers=1, collate_fn=in_worker, multiprocessing_context=fork, timeout=120
    )
    [(pool_was_dropped, out)] = loader
    assert pool_was_dropped
    assert torch.equal(out, expected)


def test_kernels_compile_where_no_cache_folder_is_writable(monkeypatch):
    def read_only(_):
        raise PermissionError

    monkeypatch.setattr(caching._CacheLocator, "ensure_cache_path", read_only)
    double = runtime.kernel(lambda x: 2 * x)
    assert double(4) == 8
    assert isinstance(double._cache, caching.NullCache)


def test_a_cached_kernel_is_compiled_again_when_a_part_in_another_file_changes(tmp_path, monkeypatch):
    start = "from holder.kernels.numba.runtime import inlined, kernel\n"
    (tmp_path / "whole.py").write_text(f"{start}from part import part\n@kernel\ndef whole(): return part()\n")
    monkeypatch.syspath_prepend(tmp_path)

    def run(value):
        (tmp_path / "part.py").write_text(f"{start}@inlined\ndef part(): return {value}\n")
        runtime._digest.cache_clear()
        importlib.invalidate_caches()
        whole = importlib.import_module("whole").whole
        result = whole(), len(whole.stats.cache_hits)
        del sys.modules["whole"], sys.modules["part"]
        return result

    assert [run(1), run(1), run(22)] == [(1, 0), (1, 1), (22, 0)]


def test_an_error_on_another_thread_is_raised(monkeypatch):
    monkeypatch.setattr(torch, "get_num_threads", lambda: 3)
    with pytest.raises(ZeroDivisionError):
        runtime.run_chunks(lambda chunk: 1 / (chunk - 5), 8)


def test_a_graph_that_understates_its_size_is_refused():
    graph = replace(PreparedGraph.from_ptr(torch.tensor([0, 9])), max_size=2)
    values, table, row = torch.ones(9, 1), torch.ones(5, 1), torch.ones(1)
    with pytest.raises(HolderError, match="max_size of 2"):
        ops.sorted_sum(graph, values, None, table, row)
    with pytest.raises(HolderError, match="max_size of 2"):
        ops.adaptive_relu(graph, values, None, table, row, row)
