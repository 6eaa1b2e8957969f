"""A kernel, put together from the parts."""

from collections.abc import Callable, Sequence
from contextlib import nullcontext

from wavetank.codegen.conv.operands import ConvOperands
from wavetank.codegen.conv.problem import Conv
from wavetank.codegen.emit.builder import Code, Registers
from wavetank.codegen.emit.kernel_file import Argument, Arguments, KernelFile
from wavetank.codegen.gemm import group_table
from wavetank.codegen.gemm.grouped import GroupedGemm
from wavetank.codegen.gemm.interleave_and_ring_shift import interleaved
from wavetank.codegen.gemm.operands import GemmOperands
from wavetank.codegen.gemm.strided_matrix import TileCoords
from wavetank.codegen.parts import split_k
from wavetank.codegen.parts.lds import EVERYTHING
from wavetank.codegen.parts.workgroup_mapping import Tiles, group_by_die
from wavetank.codegen.parts.writeback import Writeback
from wavetank.codegen.solution.kernel_name import name_of
from wavetank.codegen.solution.resolve import Solution

# Gives the code that depends on the kernel's ABI, and may write a prologue.
Interface = Callable[[Code, Solution], tuple[GemmOperands | ConvOperands, Arguments]]
_Piece = tuple[Registers, Registers, Registers]  # a tile's number, and spans of its iterations and accumulator batches

_PACKED_THREAD_BITS = 0x3FF  # the first VGPR also holds y and z
_GRID = Argument("workgroups", "u32", "the size of this dispatch's grid")


def _own_interface(code: Code, solution: Solution) -> tuple[GemmOperands | ConvOperands, Arguments]:
    conv = solution.problem if isinstance(solution.problem, Conv) else None
    operands = ConvOperands(code, solution, conv) if conv else GemmOperands(code, solution)
    grid = [] if isinstance(solution.problem, GroupedGemm) else [_GRID]
    arguments = Arguments([*operands.arguments(), *grid, *(solution.split.arguments if solution.split else ())])
    return operands, arguments


def emit(solution: Solution, interface: Interface = _own_interface) -> KernelFile:
    """Write a solution's kernel, with no waits or nops yet. Raises `DoesNotFit` if it needs too many registers."""
    code = Code(solution.target, solution.wave_size, solution.threads)
    operands, arguments = interface(code, solution)
    code.op("v_and_b32", code.thread, _PACKED_THREAD_BITS, code.thread)
    end, record = code.label("end"), None
    if isinstance(solution.problem, GroupedGemm):
        record, arguments = arguments, Arguments([*group_table.ARGUMENTS, _GRID])
        table = group_table.GroupTable(code, arguments, record, solution.tiling.size)
        with table.each_tile(solution.params["WorkGroupMappingXCC"], end) as number:
            tiles, k = _tiles(code, solution, operands.sizes(record))
            _compute(code, solution, operands, record, tiles.locate(number, k), _whole(code, solution, number), None)
    else:
        _one_problem(code, solution, operands, arguments, end)
    code.define(end)
    code.op("s_endpgm")
    file = KernelFile(name_of(solution), code, arguments, solution.pipeline.accumulators, solution.lds_size, record)
    file.require_fit()
    return file


def _one_problem(
    code: Code, solution: Solution, operands: GemmOperands | ConvOperands, arguments: Arguments, end: str
) -> None:
    sizes, workgroups = operands.sizes(arguments), arguments.load(code, "workgroups")
    tiles, k = _tiles(code, solution, sizes)
    code.branch_if(tiles.total, "eq", 0, end)
    if (dies := solution.params["WorkGroupMappingXCC"]) > 1:
        group_by_die(code, workgroups, dies)
    if solution.split:
        batches = solution.writeback.batches
        split = split_k.SplitKLoop(code, arguments, solution.split, batches, solution.gemm.accumulator)
        with split.each_piece(workgroups, tiles.total, end) as piece:
            _compute(code, solution, operands, arguments, tiles.locate(piece[0], k), piece, split)
    else:
        code.branch_if(code.workgroup, "ge", tiles.total, end)
        piece = _whole(code, solution, code.workgroup)
        _compute(code, solution, operands, arguments, tiles.locate(code.workgroup, k), piece, None)


def _tiles(code: Code, solution: Solution, sizes: Sequence[Registers]) -> tuple[Tiles, Registers]:
    """With K."""
    m, n, k, batches = sizes
    return Tiles(code, (m, n), batches, solution.tiling.size, solution.params["WorkGroupMapping"]), k


def _whole(code: Code, solution: Solution, tile: Registers) -> _Piece:
    iterations, batches = code.scalars("Iterations", 2), code.scalars("Batches", 2)
    for register, value in zip((*iterations, *batches), (0, -1, 0, solution.writeback.batches.count), strict=True):
        code.op("s_mov_b32", register, value)
    return tile, iterations, batches


def _compute(
    code: Code,
    solution: Solution,
    operands: GemmOperands | ConvOperands,
    arguments: Arguments,
    coords: TileCoords,
    piece: _Piece,
    split: split_k.SplitKLoop | None,
) -> None:
    """Accumulate a piece of a tile, and write it back."""
    params, batches, (tile, iterations, batch_span) = solution.params, solution.writeback.batches, piece
    has_more_tiles = params["StreamK"] or isinstance(solution.problem, GroupedGemm)
    if has_more_tiles and code.has("s_wait_xcnt"):
        # LLVM takes a wait for loads to end their translations only while no store is in flight.
        code.op("s_wait_storecnt", 0, note="for the last tile's stores")
    if params["BAddrInterleave"]:
        coords = interleaved(code, coords, solution.paths[1].reading.layout.operand, solution.paths[1].width)
    operands.prefetch(arguments, coords)
    with split.if_multiplying() if split else nullcontext(), code.scope():
        operands.accumulate(arguments, coords, tile, iterations)
    if split:
        split.find_sharers()
    with split.if_multiplying() if split and batches.lds_size else nullcontext():
        batches.exchange(code)
    writer = Writeback(code, solution.writeback, operands.destination(arguments, coords), coords)
    with (
        split.again_if_last() if split else nullcontext(),
        code.scope(),
        batches.loop(code, batch_span, solution.gemm.accumulator) as (values, corner),
        split.unless_partial(values, batch_span[0]) if split else nullcontext(),
    ):
        writer.write(values, corner, batch_span[0])
    if solution.writeback.through_lds:
        with split.if_complete() if split else nullcontext():
            writer.drain()
    if has_more_tiles and (solution.writeback.through_lds or batches.lds_size):
        code.barrier(EVERYTHING)  # before the next tile fills LDS
    if step := coords.steps[1]:
        code.release(step)
