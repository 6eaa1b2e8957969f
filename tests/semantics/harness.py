"""Runs snippets of assembly through the public API, many to a kernel.

    add, sub = run("gfx942", ["v_add_u32 v2, s0, v1", "v_sub_u32 v2, s0, v1"], {"s0": per_wave, "v1": per_lane}, ["v2"])
    add["v2"]  # uint32, shaped (waves, lanes)

Registers are named as in assembly: v3, v[4:5], a0, s2, s[6:7], and vcc, exec, scc, m0. Before each snippet the inputs
are loaded afresh; EXEC is all ones unless given, VCC, SCC and M0 are zero, and other outputs hold FILL. LDS, scratch
and MODE carry over. Each wave is a workgroup of its own, unless `block` asks for more lanes; the waves of such a
workgroup share their scalar inputs, and one of them gives the scalar outputs.

Snippets may use v0 to v247, a0 to a255 and s0 to s63, and numbered labels such as "1:". They may read the registers
WAVE_NUMBER and LANE_NUMBER, and the address of buffer n from s[64+2n:65+2n].
"""

import re
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np

import wavetank as wt
from wavetank.target import Feature, target_named

TARGETS = ("gfx90a", "gfx942", "gfx950", "gfx1100", "gfx1151", "gfx1201", "gfx1250")
CONFIGURATIONS = tuple((name, size) for name in TARGETS for size in target_named(name).wave_sizes)
FILL = 0xDEADBEEF
WAVE_NUMBER = "s88"
LANE_NUMBER = "v248"

_MOST_BUFFERS = 8
_TRUE16_FLAGS = ["-Xclangas", "-target-feature", "-Xclangas", "+real-true16"]
_INPUTS, _OUTPUTS = "s[80:81]", "s[82:83]"
_SAVED = {"exec_lo": "s84", "exec_hi": "s85", "scc": "s86"}
_INPUT_OFFSET, _OUTPUT_OFFSET, _GROUP_OFFSET, _ADDRESS, _DATA = "v249", "v250", "v251", "v252", "v253"


@dataclass(frozen=True)
class FloatMode:
    """The descriptor's float settings. Denormal modes: 0 flushes all, 1 keeps inputs, 2 keeps outputs, 3 keeps all."""

    round_32: int = 0
    round_16_64: int = 0
    denorm_32: int = 3
    denorm_16_64: int = 3
    ieee: bool = True
    dx10_clamp: bool = True
    fp16_overflow: bool = False


def run(
    target,
    snippets,
    inputs,
    outputs,
    *,
    wave_size=None,
    block=None,
    mode=None,
    lds=0,
    scratch=0,
    buffers=(),
    true16=False,
    **launch_options,
):
    """One dict per snippet, from each name in `outputs` to the register's bits afterwards.

    An input is a number or an array of any dtype, whose bits are zero-extended: (waves,) for a scalar register, and
    (waves, lanes) or (lanes,) for a vector one. Outputs have those shapes. One dword is uint32; two, and VCC and EXEC
    at either wave size, are uint64; a longer range is uint32 with its dwords along a further axis, in and out.
    """
    target = target_named(target)
    wave_size = wave_size or target.wave_sizes[0]
    block = block or wave_size
    defaults = {"exec": (1 << wave_size) - 1, "vcc": 0, "scc": 0, "m0": 0}
    initial = {}
    for name, value in (defaults | inputs).items():
        initial |= _spread(name, value)
    wanted = list(dict.fromkeys(dword for name in outputs for dword in _dwords(name)))
    initial = {dword: np.uint32(FILL) for dword in wanted} | initial
    waves = max(np.atleast_2d(v).shape[0] if _is_vector(dword) else np.size(v) for dword, v in initial.items())

    given, taken = _Layout(initial, block), _Layout(wanted, block)
    before = np.zeros((waves, given.size), np.uint32)
    for dword, value in initial.items():
        before[:, given.columns[dword]] = value
    after = np.zeros((waves, len(snippets), taken.size), np.uint32)

    writer = _Writer(target, wave_size, given, taken)
    text = writer.kernel(snippets, len(buffers)) + writer.description(mode or FloatMode(), lds, scratch, len(buffers))
    kernel = assemble(text, target.name, wave_size, true16=true16)["k"]
    kernel.launch(before, after, *buffers, grid=waves, block=block, **launch_options)
    return [
        {name: _gather([after[:, number, taken.columns[dword]] for dword in _dwords(name)]) for name in outputs}
        for number in range(len(snippets))
    ]


def assemble(text, target, wave_size, *, true16=False):
    flags = ["-mwavefrontsize64"] if wave_size != target_named(target).wave_sizes[0] else []
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "snippets.s")
        path.write_text(text)
        return wt.compile(path, target=target, flags=flags + (_TRUE16_FLAGS if true16 else []))


def _dwords(name):
    if name in ("vcc", "exec"):
        return [name + "_lo", name + "_hi"]
    if match := re.fullmatch(r"([vas])\[(\d+):(\d+)\]", name):
        return [f"{match[1]}{number}" for number in range(int(match[2]), int(match[3]) + 1)]
    return [name]


def _is_vector(dword):
    return re.fullmatch(r"[va]\d+", dword) is not None


def _spread(name, value):
    dwords = _dwords(name)
    array = np.asarray(np.uint64(value % 2**64) if isinstance(value, int) else value)
    bits = array.view(f"u{array.itemsize}").astype(np.uint64)
    if len(dwords) > 2:
        return {dword: bits[..., number].astype(np.uint32) for number, dword in enumerate(dwords)}
    return {dword: (bits >> np.uint64(32 * number)).astype(np.uint32) for number, dword in enumerate(dwords)}


def _gather(parts):
    if len(parts) == 2:
        return parts[0].astype(np.uint64) | parts[1].astype(np.uint64) << np.uint64(32)
    return parts[0] if len(parts) == 1 else np.stack(parts, axis=-1)


class _Layout:
    """Where one workgroup's registers lie in memory, in dwords."""

    def __init__(self, dwords, lanes):
        self.vectors = {dword: n * lanes for n, dword in enumerate(filter(_is_vector, dwords))}
        first = len(self.vectors) * lanes
        self.scalars = {dword: first + n for n, dword in enumerate(d for d in dwords if not _is_vector(d))}
        self.size = first + len(self.scalars)
        self.columns = self.scalars | {dword: slice(at, at + lanes) for dword, at in self.vectors.items()}


class _Writer:
    """Writes the kernel. It uses few distinct instructions, so that a fault in one under test stays visible."""

    def __init__(self, target, wave_size, given, taken):
        self.target, self.wave_size, self.given, self.taken = target, wave_size, given, taken
        old = target.generation == 9
        self.dword, self.pair = ("dword", "dwordx2") if old else ("b32", "b64")
        self.add = "v_add_u32" if old else "v_add_nc_u32"
        self.wait = "s_waitcnt vmcnt(0) lgkmcnt(0)" if target.generation < 12 else "s_wait_idle"

    def kernel(self, snippets, buffer_count):
        assert buffer_count <= _MOST_BUFFERS
        pointers = [_INPUTS, _OUTPUTS] + [f"s[{64 + 2 * n}:{65 + 2 * n}]" for n in range(buffer_count)]
        group = "ttmp9" if self.target.has(Feature.ARCHITECTED_GROUP_IDS) else "s2"
        lines = [".text", ".globl k", ".p2align 8", ".type k,@function", "k:"]
        lines += [f"s_load_{self.pair} {pointer}, s[0:1], {8 * n}" for n, pointer in enumerate(pointers)]
        lines += [
            self.wait,
            f"s_mov_b32 {WAVE_NUMBER}, {group}",
            f"v_mov_b32 {LANE_NUMBER}, v0",
            f"v_lshlrev_b32 {_INPUT_OFFSET}, 2, v0",
            f"v_mov_b32 {_OUTPUT_OFFSET}, {_INPUT_OFFSET}",
            f"v_mov_b32 {_GROUP_OFFSET}, 0",
        ]
        for low, stride in ((80, self.given.size), (82, self.taken.size * len(snippets))):
            lines += [
                f"s_mul_i32 s84, {WAVE_NUMBER}, {4 * stride}",
                f"s_add_u32 s{low}, s{low}, s84",
                f"s_addc_u32 s{low + 1}, s{low + 1}, 0",
            ]
        for snippet in snippets:
            lines += [*self._load(), snippet, *self._store()]
        return "\n".join([*lines, "s_endpgm", ".size k, .-k", ""])

    def _load(self):
        for dword, at in self.given.vectors.items():
            yield f"{self.add} {_ADDRESS}, {4 * at}, {_INPUT_OFFSET}"
            yield f"global_load_{self.dword} {dword}, {_ADDRESS}, {_INPUTS}"
        through = _SAVED | {"m0": "s87"}
        for dword, at in self.given.scalars.items():
            yield f"s_load_{self.dword} {through.get(dword, dword)}, {_INPUTS}, {4 * at}"
        yield self.wait
        yield from (f"s_mov_b32 {dword}, {through[dword]}" for dword in ("m0", "exec_lo", "exec_hi"))
        yield f"s_cmp_lg_u32 {through['scc']}, 0"

    def _store(self):
        yield self.wait
        yield f"s_cselect_b32 {_SAVED['scc']}, 1, 0"
        yield from (f"s_mov_b32 {_SAVED[dword]}, {dword}" for dword in ("exec_lo", "exec_hi"))
        yield from ("s_mov_b32 exec_lo, 1", "s_mov_b32 exec_hi, 0")
        for dword, at in self.taken.scalars.items():
            yield f"v_mov_b32 {_DATA}, {_SAVED.get(dword, dword)}"
            yield from self._store_one(_DATA, at, _GROUP_OFFSET)
        yield "s_mov_b64 exec, -1" if self.wave_size == 64 else "s_mov_b32 exec_lo, -1"
        for dword, at in self.taken.vectors.items():
            yield from self._store_one(dword, at, _OUTPUT_OFFSET)
        yield from (f"{self.add} {each}, {4 * self.taken.size}, {each}" for each in (_OUTPUT_OFFSET, _GROUP_OFFSET))

    def _store_one(self, register, at, offset):
        yield f"{self.add} {_ADDRESS}, {4 * at}, {offset}"
        yield f"global_store_{self.dword} {_ADDRESS}, {register}, {_OUTPUTS}"

    def description(self, mode, lds, scratch, buffer_count):
        target = self.target
        argument_count = 2 + buffer_count
        vgprs = 512 if target.has(Feature.ACCUMULATORS) else 256
        settings = {
            "user_sgpr_kernarg_segment_ptr": 1,
            "kernarg_size": 8 * argument_count,
            "group_segment_fixed_size": lds,
            "private_segment_fixed_size": scratch,
            "next_free_vgpr": vgprs,
            "next_free_sgpr": 96,
            "float_round_mode_32": mode.round_32,
            "float_round_mode_16_64": mode.round_16_64,
            "float_denorm_mode_32": mode.denorm_32,
            "float_denorm_mode_16_64": mode.denorm_16_64,
            "fp16_overflow": mode.fp16_overflow,
        }
        if target.has(Feature.IEEE_MODE_BIT):
            settings |= {"ieee_mode": mode.ieee, "dx10_clamp": mode.dx10_clamp}
        if target.has(Feature.ACCUMULATORS):
            settings["accum_offset"] = 256
        if target.has(Feature.ARCHITECTED_SCRATCH):
            settings["enable_private_segment"] = scratch > 0
        if len(target.wave_sizes) > 1:
            settings["wavefront_size32"] = self.wave_size == 32
        directives = "\n".join(f".amdhsa_{name} {int(value)}" for name, value in settings.items())
        arguments = ", ".join(
            f"{{.offset: {8 * n}, .size: 8, .value_kind: global_buffer, .address_space: global}}"
            for n in range(argument_count)
        )
        return f"""
.rodata
.p2align 6
.amdhsa_kernel k
{directives}
.end_amdhsa_kernel
.amdgpu_metadata
amdhsa.version: [1, 2]
amdhsa.kernels:
  - .name: k
    .symbol: k.kd
    .args: [{arguments}]
    .kernarg_segment_size: {8 * argument_count}
    .kernarg_segment_align: 8
    .group_segment_fixed_size: {lds}
    .private_segment_fixed_size: {scratch}
    .wavefront_size: {self.wave_size}
    .sgpr_count: 96
    .vgpr_count: {vgprs}
    .max_flat_workgroup_size: 1024
.end_amdgpu_metadata
"""
