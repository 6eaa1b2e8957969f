"""Integer arithmetic that takes more than one instruction."""

from wavetank.codegen.emit.builder import Code, Registers, Source

_JUST_UNDER_2_TO_32 = 0x4F7FFFFE  # as a float


def log2(power: int) -> int:
    return power.bit_length() - 1


def lowest_bit(number: int) -> int:
    return number & -number


def divide_by(code: Code, result: Registers, number: Registers, divisor: int, *, upward: bool = False) -> None:
    """In scalar or in vector registers."""
    if upward and divisor > 1:
        code.op("s_add_u32", result, number, divisor - 1)
        number = result
    if divisor != lowest_bit(divisor):
        magic = -(-(1 << 32 + log2(divisor)) // divisor)  # exact for any number below 2**31
        code.op(f"{result.file}_mul_hi_u32", result, number, magic if result.file == "s" else code.constant(magic))
        number = result
    if result.file == "s":
        code.op("s_lshr_b32", result, number, log2(divisor))
    else:
        code.op("v_lshrrev_b32", result, log2(divisor), number)


def operate(code: Code, operation: str, result: Registers, left: Registers, right: Source) -> None:
    """add, and or ashr, in scalars or in vectors. Constants wrap."""
    right = _wrapped(right) if isinstance(right, int) else right
    if result.file == "s":
        code.op({"add": "s_add_u32", "and": "s_and_b32", "ashr": "s_ashr_i32"}[operation], result, left, right)
    else:
        code.op({"add": "v_add_u32", "and": "v_and_b32", "ashr": "v_ashrrev_i32"}[operation], result, right, left)


def _wrapped(number: int) -> int:
    return (number + (1 << 31)) % (1 << 32) - (1 << 31)


def add_multiple(code: Code, result: Registers, number: Registers, factor: int) -> None:
    """result += number * factor, in scalars or in vectors."""
    if not (factor := _wrapped(factor)):
        return
    if result.file == "v" and factor == lowest_bit(factor):
        code.op("v_lshl_add_u32", result, number, log2(factor), result)
        return
    with code.scope():
        product = code.registers(result.file, "Product")
        if result.file == "s":
            code.op("s_mul_i32", product, number, factor)
        else:
            code.op("v_mov_b32", product, factor)
            code.op("v_mul_lo_u32", product, number, product)
        operate(code, "add", result, result, product)


def divide(code: Code, quotient: Registers, remainder: Registers, number: Registers, divisor: Registers) -> None:
    """Scalars. A float reciprocal and one Newton step leave the quotient at most two short."""
    with code.scope():
        estimate, inverse, spare = code.vectors("Reciprocal"), code.scalars("Reciprocal"), code.scalars("Spare")
        code.op("v_cvt_f32_u32", estimate, divisor, note=f"{number.symbol[4:]} / {divisor.symbol[4:]}")
        code.op("v_rcp_f32", estimate, estimate)
        code.op("v_mul_f32", estimate, _JUST_UNDER_2_TO_32, estimate)
        code.op("v_cvt_u32_f32", estimate, estimate)
        code.op("v_readfirstlane_b32", inverse, estimate)
        code.op("s_sub_u32", spare, 0, divisor)
        code.op("s_mul_i32", spare, spare, inverse)
        code.op("s_mul_hi_u32", spare, spare, inverse)
        code.op("s_add_u32", inverse, inverse, spare)
        code.op("s_mul_hi_u32", inverse, number, inverse)
        code.op("s_mul_i32", spare, inverse, divisor)
        code.op("s_sub_u32", remainder, number, spare)
        for result in (inverse, quotient):
            code.op("s_sub_u32", spare, remainder, divisor)
            code.op("s_cmp_ge_u32", remainder, divisor)
            code.op("s_cselect_b32", remainder, spare, remainder)
            code.op("s_addc_u32", result, inverse, 0)


def advance(code: Code, result: Registers, pointer: Registers, count: Source, stride: Source, size: int = 1) -> None:
    """Scalars: result = pointer + count * stride * size, in 64 bits. The stride may be a pair of registers."""
    with code.scope():
        distance = code.scalars("Distance", 2)
        low, high = stride if isinstance(stride, Registers) and stride.count == 2 else (stride, None)
        code.op("s_mul_hi_u32", distance[1], count, low)
        if high:
            code.op("s_mul_i32", distance[0], count, high)
            code.op("s_add_u32", distance[1], distance[1], distance[0])
        code.op("s_mul_i32", distance[0], count, low)
        if size > 1:
            code.op("s_lshl_b64", distance, distance, log2(size))
        code.op("s_add_u32", result[0], pointer[0], distance[0])
        code.op("s_addc_u32", result[1], pointer[1], distance[1])


def multiply_add_wide(code: Code, result: Registers, left: Source, right: Source, addend: Source) -> None:
    """Vectors: 32 x 32 + 64 bits. Generation 11 needs a result that overlaps no source."""
    code.op("v_mad_u64_u32", result, code.vcc, left, right, addend)


def lane_pointer(code: Code, result: Registers, pointer: Registers, elements: Registers, size: int) -> None:
    """result = a scalar pointer + a 64-bit vector count of elements, which is overwritten."""
    if size > 1:
        code.op("v_lshlrev_b64", elements, log2(size), elements)
    code.op("v_mov_b32", result[1], pointer[1])
    code.op("v_add_co_u32", result[0], code.vcc, pointer[0], elements[0])
    code.op("v_addc_co_u32", result[1], code.vcc, elements[1], result[1], code.vcc)
