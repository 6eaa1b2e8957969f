"""Branches, calls and the ways in which a wave stops; and the waits and hints, which do nothing here."""

from wavetank.isa import Instruction
from wavetank.semantics.operands import VCC, read, write
from wavetank.semantics.registry import no_effect, procedure
from wavetank.semantics.values import I64, U32, U64, UNSIGNED, Bool
from wavetank.semantics.wave import Stop, Wave

_DEBUG_TRAP = 3  # the runtime's handler returns from it when no debugger is attached

no_effect(
    "s_waitcnt{,_depctr,_expcnt,_lgkmcnt,_vmcnt,_vscnt}",
    "s_wait_{alu,event,idle}",
    "s_wait_{async,bvh,ds,exp,km,load,sample,store,tensor,x}cnt",
    "s_wait_{load,store}cnt_dscnt",
    "s_{nop,clause,delay_alu,setprio,setprio_inc_wg,wakeup,version}",
    "s_{icache_inv,set_inst_prefetch_distance,prefetch_inst,prefetch_inst_pc_rel}",
    "s_{incperflevel,decperflevel,ttracedata,ttracedata_imm}",
    "s_cbranch_cdbg{sys,user,sys_or_user,sys_and_user}",  # only a debugger sets their conditions
)


@procedure("s_branch", ends_block=True)
def branch(wave: Wave, instruction: Instruction) -> None:
    wave.branch(Bool(True))


@procedure("s_cbranch_scc{0,1}", ends_block=True)
def branch_on_scc(wave: Wave, instruction: Instruction) -> None:
    wave.branch(wave.scc if instruction.mnemonic.endswith("1") else ~wave.scc)


@procedure("s_cbranch_{vcc,exec}{z,nz}", ends_block=True)
def branch_on_mask(wave: Wave, instruction: Instruction) -> None:
    mask = read(wave, VCC, UNSIGNED[wave.size]) if "vcc" in instruction.mnemonic else wave.exec
    wave.branch(mask != 0 if instruction.mnemonic.endswith("nz") else mask == 0)


@procedure("s_getpc_b64", "s_get_pc_i64")
def get_program_counter(wave: Wave, instruction: Instruction) -> None:
    write(wave, instruction.destinations[0], wave.next_address)


@procedure("s_setpc_b64", "s_set_pc_i64", ends_block=True)
def jump(wave: Wave, instruction: Instruction) -> None:
    wave.jump(read(wave, instruction.sources[0], U64))


@procedure("s_add_pc_i64", ends_block=True)
def jump_by(wave: Wave, instruction: Instruction) -> None:
    wave.jump(wave.next_address + read(wave, instruction.sources[0], I64).view(U64))


@procedure("s_swappc_b64", "s_swap_pc_i64", ends_block=True)
def call_address(wave: Wave, instruction: Instruction) -> None:
    callee = read(wave, instruction.sources[0], U64)
    get_program_counter(wave, instruction)
    wave.jump(callee)


@procedure("s_call_{b,i}64", ends_block=True)
def call_label(wave: Wave, instruction: Instruction) -> None:
    get_program_counter(wave, instruction)
    wave.branch(Bool(True))


@procedure("s_endpgm{,_saved,_ordered_ps_done}", ends_block=True)
def end(wave: Wave, instruction: Instruction) -> None:
    wave.end()


@procedure("s_sleep{,_var}", "s_monitor_sleep", ends_block=True)
def sleep(wave: Wave, instruction: Instruction) -> None:
    wave.sleep()


@procedure("s_trap")
def trap(wave: Wave, instruction: Instruction) -> None:
    number = wave.field(instruction.sources[0]).field(0, 4 if wave.target.generation >= 12 else 8)
    wave.stop_if(number != _DEBUG_TRAP, Stop.TRAP, number)


@procedure("s_code_end", "v_illegal")
def run_into_padding(wave: Wave, instruction: Instruction) -> None:
    wave.stop_if(Bool(True), Stop.TRAP, U32(0))


@procedure("s_set{halt,kill}")
def halt_if_asked(wave: Wave, instruction: Instruction) -> None:
    request = wave.field(instruction.sources[0])
    wave.stop_if(request.bit(0), Stop.HALT, request)


@procedure("s_sendmsghalt")
def halt(wave: Wave, instruction: Instruction) -> None:
    wave.stop_if(Bool(True), Stop.HALT, wave.field(instruction.sources[0]))
