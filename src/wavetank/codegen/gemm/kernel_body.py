"""A kernel, put together from the parts."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext

from wavetank.codegen.emit.builder import Code, Registers
from wavetank.codegen.emit.kernel_file import Argument, Arguments, Frame
from wavetank.codegen.gemm.interleave_and_ring_shift import interleaved
from wavetank.codegen.parts import split_k
from wavetank.codegen.parts.lds import EVERYTHING
from wavetank.codegen.parts.workgroup_mapping import Tiles, group_by_die
from wavetank.codegen.parts.writeback import Writeback
from wavetank.codegen.solution.kernel_name import name_of
from wavetank.codegen.solution.resolve import Plan
from wavetank.codegen.tensors import Matrices, Windows

_PACKED_THREAD_BITS = 0x3FF  # the first VGPR also has room for y and z
_GRID = Argument("workgroups", "u32", "the size of this dispatch's grid")


def build(plan: Plan) -> Frame:
    code = Code(plan.target, plan.wave_size, plan.threads)
    tensors = Windows(code, plan, plan.lowered) if plan.lowered else Matrices(code, plan)
    arguments = Arguments([*tensors.arguments(), _GRID, *(split_k.ARGUMENTS if plan.split else ())])
    code.op("v_and_b32", code.thread, _PACKED_THREAD_BITS, code.thread)
    (m, n, k, batches), workgroups = tensors.sizes(arguments), arguments.load(code, "workgroups")
    tiles, end = Tiles(code, (m, n), batches, plan.tiling.size, plan.values["WorkGroupMapping"]), code.label("end")
    code.branch_if(tiles.total, "eq", 0, end)
    if plan.values["WorkGroupMappingXCC"] > 1:
        group_by_die(code, workgroups, plan.values["WorkGroupMappingXCC"])
    split = plan.split and split_k.Splitting(code, arguments, plan.split, plan.batches, plan.problem._sums)
    pieces = split.each_piece(workgroups, tiles.total, end) if split else _whole_tile(code, plan, tiles.total, end)
    with pieces as (tile, iterations, sum_batches):
        place = tiles.locate(tile, k)
        if plan.values["BAddrInterleave"]:
            place = interleaved(code, place, plan.tiling.size[1], plan.largest_interleave)
        with code.unless(split.is_reduction, "lg", 0, "summed") if split else nullcontext(), code.scope():
            tensors.sum(arguments, place, tile, iterations)
        writeback = Writeback(code, plan.writing, tensors.destination(arguments, place), place)
        with (
            code.scope(),
            plan.batches.loop(code, sum_batches) as (values, corner),
            split.unless_partial(values, sum_batches[0]) if split else nullcontext(),
        ):
            writeback.write(values, corner)
        if plan.writing.through_lds:
            with split.if_complete() if split else nullcontext():
                writeback.drain()
                if plan.values["StreamK"]:
                    code.barrier(EVERYTHING)  # before the next tile fills LDS
        if step := place.steps[1]:
            code.release(step)
    code.place(end)
    code.op("s_endpgm")
    return Frame(name_of(plan), code, arguments, plan.sums, plan.lds_size)


@contextmanager
def _whole_tile(code: Code, plan: Plan, tiles: Registers, end: str) -> Iterator[tuple[Registers, Registers, Registers]]:
    code.branch_if(code.workgroup, "ge", tiles, end)
    iterations, batches = code.scalars("Iterations", 2), code.scalars("Batches", 2)
    for register, value in zip((*iterations, *batches), (0, -1, 0, plan.batches.count), strict=True):
        code.op("s_mov_b32", register, value)
    yield code.workgroup, iterations, batches
