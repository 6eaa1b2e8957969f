"""Races between torch's streams. What is safe and what is not is from torch's notes on CUDA semantics."""

import inspect
import threading

import pytest
import torch

pytest.importorskip("triton")

import triton
import triton.language as tl
from hip.test_program_checks import has_watchpoints

from wavetank.pytorch import stream_races
from wavetank.triton import emulate

cuda = torch.cuda
NEEDS_WATCHPOINTS = pytest.mark.skipif(not has_watchpoints(), reason="there are no hardware watchpoints here")


@triton.jit
def bump(x, start):
    offsets = start + tl.arange(0, 64)
    tl.store(x + offsets, tl.load(x + offsets) + 1)


def findings_of(program, *arguments, check=True):
    with emulate("gfx942", check=check) as runs:
        program(*arguments)
    return [each for run in runs for each in run.findings]


def ones(size=128):
    return torch.ones(size, device="cuda")


def line_with(function, text):
    lines, first = inspect.getsourcelines(function)
    return f"test_streams.py:{first + next(n for n, each in enumerate(lines) if text in each)}"


def hand_over(order):
    x = ones() * 2
    event = cuda.current_stream().record_event()
    side = cuda.Stream()
    order(x, event, side)
    with cuda.stream(side):
        x.sum()


def test_a_finding_names_both_lines():
    (finding,) = findings_of(hand_over, lambda *_: None)
    first, second = line_with(hand_over, "* 2"), line_with(hand_over, "x.sum()")
    assert (finding.kind, finding.other.source, finding.source) == ("stream-race", first, second)
    assert f"written by mul at {first} on the default stream and read by sum at {second} on side" in finding.message
    assert "wait_stream()" in finding.fix


ORDERS = {
    "wait_stream": lambda x, event, side: side.wait_stream(cuda.current_stream()),
    "wait_event": lambda x, event, side: side.wait_event(event),
    "event": lambda x, event, side: event.synchronize(),
    "query": lambda x, event, side: event.query(),
    "stream": lambda x, event, side: cuda.default_stream().synchronize(),
    "device": lambda x, event, side: cuda.synchronize(),
    "accelerator": lambda x, event, side: torch.accelerator.synchronize(),
    "item": lambda x, event, side: x[0].item(),
    "download": lambda x, event, side: x.cpu(),
    "upload": lambda x, event, side: torch.ones(1).cuda(),
    "mask": lambda x, event, side: x[x > 0],
    "do_bench": lambda x, event, side: triton.testing.do_bench(lambda: None, warmup=0, rep=0),
}
NO_ORDERS = {
    "the wrong way": lambda x, event, side: cuda.current_stream().wait_stream(side),
    "the wrong stream": lambda x, event, side: side.synchronize(),
    "no record": lambda x, event, side: side.wait_event(cuda.Event()),
    "download": lambda x, event, side: x.to("cpu", non_blocking=True),
    "clone": lambda x, event, side: x.clone(),
    "record_stream": lambda x, event, side: x.record_stream(side),
}


@pytest.mark.parametrize("name", ORDERS)
def test_what_orders_streams(name):
    assert not findings_of(hand_over, ORDERS[name])


@pytest.mark.parametrize("name", NO_ORDERS)
def test_what_does_not(name):
    assert len(findings_of(hand_over, NO_ORDERS[name])) == 1


def on_two_streams(first, second):
    x, rows = ones(), torch.arange(128, device="cuda")
    cuda.synchronize()
    for work in (first, second):
        with cuda.stream(cuda.Stream()):
            work(x, rows)


SHARING = [
    (lambda x, i: bump[(1,)](x, 0), lambda x, i: bump[(1,)](x, 64), False),
    (lambda x, i: bump[(1,)](x, 0), lambda x, i: bump[(1,)](x, 48), True),
    (lambda x, i: bump[(1,)](x[64:], 0), lambda x, i: x[:64].neg_(), False),
    (lambda x, i: bump[(1,)](x[64:], 0), lambda x, i: x[:65].sum(), True),
    (lambda x, i: x.sum(), lambda x, i: x.max(), False),
    (lambda x, i: x.view(8, 16)[:, :8].neg_(), lambda x, i: x.view(8, 16)[:, 8:].neg_(), False),
    (lambda x, i: x[::2].neg_(), lambda x, i: x[1::3].neg_(), True),
    (lambda x, i: x.index_fill_(0, i[:9], 5), lambda x, i: x[i[9:]], False),
    (lambda x, i: x.index_put_([i[:10]], ones(10) * 5), lambda x, i: x.index_select(0, i[9:]), True),
    (lambda x, i: x.index_add_(0, i, ones()), lambda x, i: x.index_add_(0, i, ones()), False),
    (lambda x, i: x.neg_(), lambda x, i: torch.zeros_like(x.unsqueeze(0).squeeze_()), False),
]


@pytest.mark.parametrize(("first", "second", "is_race"), SHARING)
def test_only_the_bytes_that_are_touched_count(first, second, is_race):
    assert [each.kind for each in findings_of(on_two_streams, first, second)] == ["stream-race"] * is_race


def test_a_launch_from_before_there_was_another_stream():
    def program():
        bump[(1,)](x := ones(), 0)
        with cuda.stream(cuda.Stream()):
            x.zero_()

    findings = findings_of(program, check="stream-race")
    assert line_with(bump.fn, "tl.store") in {each.other.source for each in findings}
    assert any(f"by bump at {line_with(program, 'bump')} on the default stream" in each.message for each in findings)


@pytest.mark.parametrize("waits", [False, True])
def test_and_an_operator_from_long_before(waits):
    def program():
        x, y = ones() * 2, ones()
        for _ in range(300):
            y += 1
        if waits:
            y.sum().item()
        with cuda.stream(cuda.Stream()):
            x.zero_()

    assert ["by mul" in each.message for each in findings_of(program)] == [True] * (not waits)


def test_an_upload_is_followed_whole_and_past_later_ones():
    def program():
        hosts = [torch.ones(size).pin_memory() for size in (1 << 19, 1, 1, 1)]
        for each in hosts:
            each.to("cuda", non_blocking=True)
        hosts[0][-1] = 2
        cuda.synchronize()

    assert ["byte 2,097,150 is read by a non_blocking copy" in each.message for each in findings_of(program)] == [True]


@pytest.mark.parametrize(
    ("view", "to", "is_race"),  # by copy_requires_temporaries, in torch's Copy.cu
    [
        (torch.t, torch.t, True),
        (torch.detach, torch.t, True),
        (torch.t, torch.detach, False),
        (lambda x: x[:, :4], lambda x: x[:, :4], False),
        (lambda x: x[0], torch.detach, False),
    ],
)
def test_an_upload_races_unless_torch_first_copies_its_source(view, to, is_race):
    def program():
        host = torch.ones(8, 8).pin_memory()
        to(ones((8, 8))).copy_(view(host), non_blocking=True)
        host.zero_()
        cuda.synchronize()

    assert len(findings_of(program)) == is_race


@pytest.fixture
def unchecked(monkeypatch):
    monkeypatch.setattr(stream_races, "on_unchecked", [(notes := set()).add])
    return notes


@pytest.mark.parametrize("keeps_batches", [False, True])
def test_many_uploads_are_named_only_if_the_host_could_still_change_them(keeps_batches, unchecked):
    def program():
        kept = []
        for _ in range(260):
            (batch := torch.ones(1).pin_memory()).to("cuda", non_blocking=True)
            kept += [batch] * keeps_batches
        cuda.synchronize()

    assert not findings_of(program) and len(unchecked) == keeps_batches


@pytest.mark.parametrize("branches", [False, True])
def test_a_backward_pass_over_two_streams_is_named(branches, unchecked):
    def program():
        x, side = ones().requires_grad_(), cuda.Stream()
        other = x.sin() if branches else 1
        side.wait_stream(cuda.current_stream())
        with cuda.stream(side):
            (x.exp() * other).sum().backward()
        cuda.synchronize()

    assert not findings_of(program) and ["backward pass" in each for each in unchecked] == [True] * branches


@triton.jit
def transpose(to, source):
    rows, columns = tl.program_id(0) * 8 + tl.arange(0, 8)[:, None], tl.arange(0, 64)[None, :]
    tl.store(to + columns * 2048 + rows, tl.load(source + rows * 64 + columns))


@pytest.mark.parametrize("columns", [slice(0, 1024), slice(1024, 2048)])
def test_a_long_one_is_known_by_its_ends(columns):
    def program():
        to, source = torch.empty(64, 2048, device="cuda"), ones(1024 * 64)
        transpose[(128,)](to, source)
        with cuda.stream(cuda.Stream()):
            to[:, columns].zero_()

    assert len(findings_of(program)) == (columns.start == 0)


@pytest.mark.parametrize("cure", [None, "record_stream", "wait"])
def test_the_allocator_reuses_what_another_stream_is_reading(cure):
    def program():
        x, side = ones(), cuda.Stream()
        side.wait_stream(cuda.current_stream())
        with cuda.stream(side):
            total = x.sum()
        if cure == "record_stream":
            x.record_stream(side)
        del x
        if cure == "wait":
            cuda.current_stream().wait_stream(side)
        torch.zeros(128, device="cuda")
        cuda.synchronize()
        assert total.item() == 128

    assert ["record_stream()" in each.fix for each in findings_of(program)] == [True] * (not cure)


@pytest.mark.parametrize("way", ["same stream", "caller's stream", "waited", "not waited"])
def test_backward_runs_on_the_streams_of_forward(way):
    def program():
        x, side = ones().requires_grad_(), cuda.Stream()
        side.wait_stream(cuda.current_stream())
        with cuda.stream(side):
            loss = (x.exp() * x).sum()
            if way != "caller's stream":
                loss.backward()
        if way == "caller's stream":
            loss.backward()
        if way == "waited":
            cuda.current_stream().wait_stream(side)
        with cuda.stream(side if way == "same stream" else cuda.default_stream()):
            x.grad.sum()

    assert len(findings_of(program)) == (way == "not waited")


def test_a_training_step_is_warmed_up_captured_and_replayed():
    def program():
        model, x, side = torch.nn.Linear(8, 8).cuda(), torch.randn(4, 8, device="cuda"), cuda.Stream()

        def step():
            model.zero_grad()
            model(x).square().mean().backward()
            with torch.no_grad():
                torch._foreach_add_(list(model.parameters()), [each.grad for each in model.parameters()], alpha=-0.1)

        side.wait_stream(cuda.current_stream())
        with cuda.stream(side):
            step(), step()
        cuda.current_stream().wait_stream(side)
        with cuda.graph(graph := cuda.CUDAGraph()):
            step()
        for _ in range(2):
            x.copy_(torch.rand_like(x))
            graph.replay()
        model.weight.sum()

    assert not findings_of(program)


@pytest.mark.parametrize("fault", [None, "branches", "replay"])
def test_only_its_edges_order_a_graph(fault):
    def program():
        x, side = ones(), cuda.Stream()
        with cuda.graph(graph := cuda.CUDAGraph()):
            side.wait_stream(cuda.current_stream())
            with cuda.stream(side):
                bump[(1,)](x, 0)
            if fault != "branches":
                cuda.current_stream().wait_stream(side)
            y = x * 2
            cuda.current_stream().wait_stream(side)
        with cuda.stream(side if fault == "replay" else cuda.default_stream()):
            graph.replay()
        y.sum()

    findings = findings_of(program)
    assert [f"mul at {line_with(program, '* 2')} in a graph" in each.message for each in findings] == [True] * bool(
        fault
    )
    assert all(("in the capture" in each.fix) == (fault == "branches") for each in findings)


@pytest.mark.parametrize("waits", [False, True])
def test_the_streams_and_events_of_any_accelerator(waits):
    def program():
        x, side, event = ones(), torch.Stream("cuda"), torch.Event()
        assert isinstance(cuda.Stream(), torch.Stream)
        assert torch.Stream("cpu").device.type == "cpu"
        event.record()
        if waits:
            side.wait_event(event)
        with side:
            x.sum()

    assert len(findings_of(program)) == (not waits)


def test_tritons_benchmark_of_a_graph():
    def program():
        x = ones()
        triton.testing.do_bench_cudagraph(x.neg_, rep=0)
        x.sum()

    assert not findings_of(program)


WAITS = [
    (lambda side: None, True),
    (lambda side: cuda.default_stream().synchronize(), True),
    (lambda side: side.synchronize(), False),
    (lambda side: side.record_event().synchronize(), False),
]


@pytest.mark.parametrize(("wait", "is_race"), WAITS)
@pytest.mark.parametrize("is_upload", [True, pytest.param(False, marks=NEEDS_WATCHPOINTS)])
def test_the_host_must_wait_for_a_non_blocking_copy(is_upload, wait, is_race):
    def program():
        host = torch.ones(64).pin_memory()
        with cuda.stream(side := cuda.Stream()):
            x = ones(64) * 2
            x.copy_(host, non_blocking=True)  # later copies on its stream are not the host's doing
            host.copy_(x * 2, non_blocking=True)
            if is_upload:
                x.copy_(host, non_blocking=True)
        wait(side)
        host[9:].zero_() if is_upload else host.sum()
        cuda.synchronize()

    expected = "byte 39 is read by a non_blocking copy" if is_upload else "byte 0 is written by a non_blocking copy"
    assert [expected in each.message for each in findings_of(program)] == [True] * is_race


@NEEDS_WATCHPOINTS
@pytest.mark.parametrize("waits", [False, True])
def test_so_must_a_program_with_one_stream(waits):
    def program():
        result = ones().to("cpu", non_blocking=True)
        if waits:
            cuda.current_stream().synchronize()
        assert result.tolist() == [1] * 128
        cuda.synchronize()

    assert len(findings_of(program)) == (not waits)


def test_a_loader_thread_prefetches():
    def program():
        side, batches = cuda.Stream(), []

        def fetch():
            with cuda.stream(side):
                batches.append((torch.ones(64).pin_memory().to("cuda", non_blocking=True) * 2, side.record_event()))

        for _ in range(3):
            (thread := threading.Thread(target=fetch)).start()
            thread.join()
            batch, event = batches.pop()
            event.wait()
            batch.record_stream(cuda.current_stream())
            batch.sum()

    assert not findings_of(program)
