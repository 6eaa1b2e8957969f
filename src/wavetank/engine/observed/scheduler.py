"""The scheduler of an observed launch: it announces waves, prepares their shadows, and hands over full batches."""

from ctypes import sizeof

from wavetank.engine.events.append import append
from wavetank.engine.events.format import EventKind, Log
from wavetank.engine.lowering.forms import register_offset
from wavetank.engine.scheduler import SchedulerBuilder
from wavetank.engine.state import SCALAR_REGISTERS, Status, WaveState
from wavetank.isa import EXEC, File
from wavetank.jit.structs import View
from wavetank.semantics.values import U32, U64, UNSIGNED


class ObservedSchedulerBuilder(SchedulerBuilder):
    def _before_turn(self) -> None:
        log = View(self.code, Log, self.launch.log)
        with self.code.when((log.event > log.events_due) | (log.listed > log.listed_due), likely=False):
            self._return(Status.BATCH_DUE)

    def _prepare_place(self, group: U64) -> None:
        super()._prepare_place(group)
        code, launch = self.code, self.launch
        place = (group - self.worker.arena) // launch.group_stride
        with code.repeat(launch.waves) as number:
            wave = self._wave(group, number)
            wave.log, wave.plane, wave.slot = launch.log, launch.plane, (place * launch.waves + number).to(U32)
            with code.when(launch.plane != 0):
                for planes, regions in ((1, launch.shadow_regions), (2, launch.no_regions)):
                    twin = View(code, WaveState, wave.at + launch.plane * planes)
                    code.copy(twin.at, wave.at, U64(sizeof(WaveState)))
                    twin.lds, twin.scratch = wave.lds + launch.plane * planes, wave.scratch + launch.plane * planes
                    twin.regions, twin.tolerant, twin.global_shadows = regions, 1, launch.global_shadows

    def _start_group(self, group: View, index: U64) -> None:
        super()._start_group(group, index * View(self.code, Log, self.launch.log).group_step)
        code, launch = self.code, self.launch
        width, height, depth = (code.load(U64, launch.cluster + 8 * axis) for axis in range(3))
        with code.repeat(launch.waves) as number:
            wave = self._wave(group.at, number)
            member = wave.workgroup_in_cluster.to(U64)
            row, layer = member // width, member // (width * height)
            x, y = group.x.to(U64) * width + member - row * width, group.y.to(U64) * height + row - layer * height
            z = group.z.to(U64) * depth + layer
            wave.workgroup, wave.site = (x + launch.grid_x * width * (y + launch.grid_y * height * z)).to(U32), 0
            with code.when(wave.number == 0):
                append(code, wave, EventKind.WORKGROUP_START, waves=wave.waves)
            lanes = code.load(UNSIGNED[self.wave_size], wave.scalars + 4 * EXEC)
            with code.when(wave.ended == 0):
                append(code, wave, EventKind.WAVE_START, lanes=lanes.to(U64))
            with code.when(launch.plane != 0):
                self._forget_registers(wave)
        with code.when(launch.plane != 0):
            self._forget(group.at + launch.lds_offset, launch.plane - launch.lds_offset)

    def _forget(self, start: U64, size: U64) -> None:
        self.code.fill(start + self.launch.plane, size, 0xFF)
        self.code.clear(start + self.launch.plane * 2, size)

    def _forget_registers(self, wave: View) -> None:
        code, launch = self.code, self.launch
        vectors = wave.at + register_offset(File.VECTOR, 0, self.wave_size)
        self._forget(wave.scalars, U64(4 * SCALAR_REGISTERS))
        self._forget(wave.address_of("scc"), U64(4))
        self._forget(vectors, launch.register_bytes)
        self._forget(wave.at + register_offset(File.ACCUMULATOR, 0, self.wave_size), launch.accumulator_bytes)
        code.copy(wave.scalars + launch.plane, launch.scalar_shadows, U64(4 * SCALAR_REGISTERS))
        code.clear(vectors + launch.plane, launch.id_bytes)  # the work-item ids

    def _retire(self, group: View) -> None:
        with self.code.repeat(self.launch.waves, self.launch.waves_per_workgroup) as number:
            append(self.code, self._wave(group.at, number), EventKind.WORKGROUP_END)
        super()._retire(group)
