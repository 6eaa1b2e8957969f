"""A launch stops, shows its waves and goes on, in an order that depends on the launch alone."""

import ctypes
import json
import struct
from collections import Counter
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import pytest

from wavetank.binary import find_code_objects
from wavetank.engine import abi
from wavetank.engine.events.format import EventKind
from wavetank.engine.execution import Execution, Options, StopReason
from wavetank.engine.image import Image
from wavetank.engine.instrumentation import Instrumentation
from wavetank.engine.memory.address_space import AddressSpace
from wavetank.engine.memory.host_arrays import buffer_of
from wavetank.engine.translator import Translator, Variant
from wavetank.engine.wave_view import WaveView, live_waves
from wavetank.target import Feature
from wavetank.toolchain.compiler import compile_source

MIX = abi.Shape((3, 1, 1), (128, 1, 1), 1, 0)
RAGGED = abi.Shape((3, 2, 1), (16, 8, 1), 2, 0, items=(35, 11, 1))


@cache
def code_object():
    source = Path(__file__).with_name("execution.hip")
    return find_code_objects(compile_source(source, "gfx942", ["-fno-offload-uniform-block"]))[0]


def start(name, shape, number, *, image=None, threads=1, observer=None):
    image, out = image or Image(code_object()), np.zeros(1 << 13, np.uint32)
    kernel, buffer = image.code_object.kernels[name], buffer_of(out, "out")
    arguments = bytearray(struct.pack("<Qi", buffer.address, number).ljust(kernel.kernarg_size, b"\0"))
    instrumentation = observer and Instrumentation([observer])
    return Execution(image, kernel, shape, arguments, AddressSpace([buffer]), Options(threads), instrumentation), out


def waves_of(execution):
    (worker,), launch = execution._workers, execution._launch
    clusters = (ctypes.c_uint64 * worker.resident).from_address(worker.slots)
    return [WaveView(wave, launch, worker.storage, 64) for each in clusters for wave in live_waves(each, launch)]


class Collector:
    def __init__(self, *, is_thread_safe=False):
        self.is_thread_safe, self.batches, self.ends = is_thread_safe, [], 0

    def begin(self, launch):
        self.slots = launch.resident_groups * launch.waves_per_group

    def observe(self, batch):
        self.batches.append(batch[0].copy())

    def end(self):
        self.ends += 1

    def events(self, kind):
        events = np.concatenate(self.batches)
        return events[events["kind"] == kind]


def test_a_stopped_launch_shows_its_waves_and_goes_on_to_the_same_result():
    whole, expected = start("mix", MIX, 2000)
    whole.finish()
    execution, out = start("mix", MIX, 2000)
    middle = whole.instructions // 2
    assert execution.run(middle) is StopReason.INSTRUCTION_COUNT
    assert middle <= execution.instructions < middle + 5000

    waves, kernel = waves_of(execution), code_object().kernels["mix"]
    assert [(wave.workgroup, wave.number) for wave in waves] == [((x, 0, 0), n) for x in (1, 2) for n in (0, 1)]
    del waves[2:]  # so small a grid starts together, and the last workgroup has got no further
    assert (out[:128] == expected[:128]).all() and not out[128:].any()
    for wave in waves:
        assert kernel.entry < wave.pc < kernel.entry + kernel.code_size and wave.exec == (1 << 64) - 1
        assert wave.lds.view(np.uint32).tolist() == list(range(1128, 1256))
        assert (wave.vgprs == 128 + 64 * wave.number + np.arange(64)).all(axis=1).any()  # the index of its result
        assert 2000 in wave.sgprs  # the count of rounds
        assert not any(each.flags.writeable for each in (wave.sgprs, wave.vgprs, wave.agprs, wave.lds))

    stops = 0
    while execution.run(execution.instructions + 1) is not StopReason.DONE:
        stops += 1
    assert stops > 3 and waves_of(execution) == [] and execution.run() is StopReason.DONE
    assert execution.instructions == whole.instructions and (out == expected).all()


@pytest.mark.parametrize("is_observed", [False, True])
@pytest.mark.parametrize("rounds", [1, 2000])
def test_the_order_of_waves_depends_neither_on_what_was_translated_nor_on_stops(rounds, is_observed):
    image, tickets, stops = Image(code_object()), [], []
    for step in (10_000, 10_000, 1 << 40):
        observer = Collector() if is_observed else None
        execution, out = start(
            "queue_up", abi.Shape((1, 1, 1), (256, 1, 1), 1, 0), rounds, image=image, observer=observer
        )
        stops.append([])
        while execution.run(execution.instructions + step) is not StopReason.DONE:
            stops[-1].append((execution.instructions, [wave.pc for wave in waves_of(execution)]))
        tickets.append(out.tolist())
    assert tickets[0][0] == 4 * rounds and tickets[0] == tickets[1] == tickets[2]
    assert stops[0] == stops[1]


def test_the_order_of_waves_does_not_depend_on_where_arrays_lie_on_the_host():
    def tickets(gap):
        image, out, memory = Image(code_object()), np.zeros(17, np.int32), memoryview(bytearray(4096))
        arrays = out, *(np.frombuffer(memory[at:][:512], np.int32) for at in (0, gap))
        kernel, buffers = image.code_object.kernels["alternate"], [buffer_of(each, "") for each in arrays]
        arguments = bytearray(struct.pack("<3Q", *(each.address for each in buffers)).ljust(kernel.kernarg_size, b"\0"))
        shape = MIX._replace(grid=(10_000, 1, 1))  # so large that nothing else makes the waves take turns
        Execution(image, kernel, shape, arguments, AddressSpace(buffers), Options()).finish()
        return out.tolist()

    assert tickets(512) == tickets(2048) == [16, *range(16)]  # 512 bytes is the stride of waves that keep step


def test_a_wave_that_moves_to_another_thread_never_sees_its_clock_go_back(monkeypatch):
    monkeypatch.setattr("wavetank.engine.execution._ALONE_SECONDS", 0)
    execution, out = start("time_a_load", abi.Shape((64, 1, 1), (64, 1, 1), 1, 0), 30, threads=2)
    execution.finish()
    assert (out.view(np.int64)[:64] > 0).all()


def test_partial_workgroups_run_in_the_same_dispatch():
    observer = Collector()
    execution, out = start("visit", RAGGED, 64, observer=observer)
    execution.finish()
    expected = np.zeros((128, 64), np.uint32)
    expected[:11, :35] = 1
    assert (out.reshape(-1, 64) == expected).all() and observer.ends == 1
    starts = observer.events(EventKind.WAVE_START)
    lanes = [(int(each["workgroup"]), int(each["lanes"].astype(np.uint64)).bit_count()) for each in starts]
    assert lanes == [(0, 64), (0, 64), (1, 64), (1, 64), (2, 24), (3, 48), (4, 48), (5, 9)]


def test_launches_of_one_kernel_share_neither_their_shapes_nor_their_progress():
    image, sizes = Image(code_object()), [(35, 11), (35, 11), (33, 9), (48, 16), (35, 11)]
    launches = [start("visit", RAGGED._replace(items=(*size, 1)), 64, image=image) for size in sizes]
    for (execution, out), (width, height) in zip(launches, sizes, strict=True):
        execution.finish()
        assert out.sum() == out.reshape(-1, 64)[:height, :width].sum() == width * height


def test_work_item_ids_have_a_register_each_where_they_are_not_packed():
    kernel, target = code_object().kernels["visit"], code_object().target
    older = replace(target, features=target.features - {Feature.PACKED_WORKITEM_IDS})
    packed, apart = (abi.wave_templates(kernel, each, RAGGED).rows[..., abi.TEMPLATE_IDS :] for each in (target, older))
    assert apart[0, 1, 64:128].tolist() == [4 + lane // 16 for lane in range(64)]
    assert (apart[..., :64] | apart[..., 64:128] << 10 == packed).all()


@pytest.mark.parametrize("is_thread_safe", [False, True])
def test_each_worker_has_its_own_events_if_the_observers_allow_threads(is_thread_safe):
    observer = Collector(is_thread_safe=is_thread_safe)
    execution, _ = start("mix", MIX._replace(grid=(64, 1, 1)), 2000, threads=2, observer=observer)
    execution.finish()
    events = observer.events(EventKind.INSTRUCTION)
    assert len(events) == execution.instructions and events["slot"].max() < observer.slots
    assert len(set(Counter(events["workgroup"].tolist()).values())) == 1
    assert len(np.unique(events["slot"])) == (4 if is_thread_safe else 2)


def test_a_translated_block_is_plain_data():
    code = code_object()
    blocks = [
        Translator(code, Image(code).memory.data, Variant(64)).translate(code.kernels["mix"].entry, 0x3F0)
        for _ in range(2)
    ]
    calls, length, successors, _ = json.loads(json.dumps(blocks[0]))
    assert blocks[0] == blocks[1] and 0 < len(calls) <= length + 1
    assert all(0 < offset < code.image_size for offset in successors)
