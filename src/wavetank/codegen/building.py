"""A GEMM, put together from the parts."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext

from wavetank.codegen.parameters import PARAMETERS, in_name
from wavetank.codegen.parts import splitting
from wavetank.codegen.parts.address_modes import interleaved, shift_ring
from wavetank.codegen.parts.global_reads import BufferLoader, DirectLoader, StagedLoader
from wavetank.codegen.parts.loaders import Loader
from wavetank.codegen.parts.loop import Sum
from wavetank.codegen.parts.matrices import Matrix, Place
from wavetank.codegen.parts.store import Store
from wavetank.codegen.parts.tensor_reads import TensorLoader
from wavetank.codegen.parts.tiles import Tiles, group_by_die
from wavetank.codegen.plan import Plan
from wavetank.codegen.problem import Gemm
from wavetank.codegen.writing.code import Code, Registers
from wavetank.codegen.writing.frame import Argument, Arguments, Frame

_PACKED_THREAD_BITS = 0x3FF  # the first VGPR also has room for y and z


def build(plan: Plan) -> Frame:
    code, arguments = Code(plan.target, plan.wave_size, plan.threads), _arguments(plan)
    code.op("v_and_b32", code.thread, _PACKED_THREAD_BITS, code.thread)
    m, n, k, batches, workgroups = (arguments.load(code, name) for name in ("m", "n", "k", "batches", "workgroups"))
    tiles, end = Tiles(code, (m, n), batches, plan.tiling.size, plan.values["WorkGroupMapping"]), code.label("end")
    code.branch_if(tiles.total, "eq", 0, end)
    if plan.values["WorkGroupMappingXCC"] > 1:
        group_by_die(code, workgroups, plan.values["WorkGroupMappingXCC"])
    split = plan.split and splitting.Splitting(code, arguments, plan.split, plan.batches, plan.problem.sums)
    pieces = split.each_piece(workgroups, tiles.total, end) if split else _whole_tile(code, plan, tiles.total, end)
    with pieces as (tile, iterations, sum_batches):
        place = tiles.locate(tile, k)
        if plan.values["BAddrInterleave"]:
            place = interleaved(code, place, plan.tiling.size[1], plan.largest_interleave)
        with code.unless(split.is_reduction, "lg", 0, "summed") if split else nullcontext(), code.scope():
            _sum(code, arguments, plan, place, tile, iterations)
        store = Store(code, arguments, plan.epilogue, plan.batches, place)
        with plan.batches.loop(code, sum_batches) as (values, corner):
            with split.unless_partial(values, sum_batches[0]) if split else nullcontext():
                store.write(values, corner)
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


def _sum(code: Code, arguments: Arguments, plan: Plan, place: Place, tile: Registers, iterations: Registers) -> None:
    loaders: list[Loader] = []
    for route in plan.routes:
        layout = route.reading.layout
        matrix = Matrix(code, arguments, layout.operand, place)
        if route.way == "tensor":
            loaders.append(TensorLoader(code, matrix, layout, route.parts))
        else:
            loaders.append((StagedLoader if route.way == "staged" else DirectLoader)(code, matrix, layout, route.width))
    buffered = [each for each in loaders if isinstance(each, BufferLoader)]
    shift = shift_ring(code, buffered) if plan.values["KRingShift"] else None
    stagger_by = (*place.tile, place.batch, tile)[plan.values["StaggerUMapping"]]
    Sum(code, plan.pipeline, loaders, [each.reading for each in plan.routes], plan.sums).write(
        place.depth, iterations, stagger_by
    )
    if shift:
        code.release(shift)


def _arguments(plan: Plan) -> Arguments:
    problem = plan.problem
    scalar = problem.sums.name
    found = [Argument(name, "u32", meaning) for name, meaning in (("m", "rows of out"), ("n", "columns of out"))]
    found += [Argument("k", "u32", "the length of the sum"), Argument("batches", "u32", "matrices in out")]
    for name in problem.tensors:
        order = "vector" if name == "bias" else ("column", "row")[problem.contiguous_axis(name)] + "-major"
        unread = "; not read if beta is 0" * (name == "c")
        found.append(Argument(name, "pointer", f"{problem.element(name)}, {order}{unread}"))
    unit = {name: "pairs" if problem.element(name).packed > 1 else "elements" for name in problem.tensors}
    found += [Argument(f"stride_{name}", "u64", f"{unit[name]} from one batch to the next") for name in problem.tensors]
    found += [
        Argument(f"ld_{name}", "u32", f"the leading dimension, in {unit[name]}")
        for name in problem.tensors
        if name != "bias"
    ]
    found += [Argument("alpha", scalar, "the factor of a @ b"), Argument("beta", scalar, "the factor of c")]
    found.append(Argument("workgroups", "u32", "the size of this dispatch's grid"))
    return Arguments([*found, *(splitting.ARGUMENTS if plan.split else ())])


def name_of(plan: Plan) -> str:
    values, tile = dict(plan.values), plan.tiling.size
    instruction = values.pop("MatrixInstruction")
    words = [*_problem_words(plan.problem), f"MT{tile[0]}x{tile[1]}x{values.pop('DepthU')}"]
    if instruction:
        values = {name: value for name, value in values.items() if name not in ("WorkGroup", "ThreadTile")}
        rows, columns, depth, *_, down, across, _, _ = instruction
        words += [f"MI{rows}x{columns}x1", "SN", f"MIK{depth}", f"MIWT{down}_{across}"]
    else:
        words.append("SN")
    assert set(values) <= set(PARAMETERS)
    return "_".join([*words, f"ISA{plan.target.name[3:].replace('-', '_')}", *in_name(values)])


def _problem_words(problem: Gemm) -> list[str]:
    """Each tensor's indices come fastest first: i is M, j is N, l is K, and k is the batch."""

    def indices(tensor: str, row: str, column: str) -> str:
        return (column + row if problem.contiguous_axis(tensor) else row + column) + "k"

    a, b, c, out = (problem.element(name).letters for name in ("a", "b", "c", "out"))
    words = ["C" + indices("out", "i", "j"), "A" + indices("a", "i", "l"), "B" + indices("b", "l", "j")]
    inputs = a if a == b else a + b
    words.append(inputs if inputs == out == problem.sums.letters else inputs + out + problem.sums.letters)
    words.append("B" + "H" * (problem.element("a").size < 4))
    if (problem.c_type, problem.c_order) != (problem.out_type, problem.out_order):
        words.append(f"In{c}{indices('c', 'i', 'j')}")
    if problem.scale_orders:
        words.append(f"MXA{indices('scale_a', 'i', 'l')}_MXB{indices('scale_b', 'l', 'j')}")
    if problem.bias_type:
        words.append(f"Bias{problem.element('bias').letters}{'ij'[problem.contiguous_axis('bias')]}")
    return [*words, problem.activation.title()] if problem.activation else words
