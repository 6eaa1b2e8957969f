"""What a launch's schedule depends on: how many of its workgroups a GPU would hold together, and the seed."""

import hashlib
import threading
from collections.abc import Sequence
from ctypes import addressof, c_uint64
from functools import lru_cache
from math import prod

import numpy as np
from numpy.typing import NDArray

from wavetank.binary import KernelInfo
from wavetank.engine import abi
from wavetank.engine.checkpoints import MEMORY_LATENCY
from wavetank.engine.state import FOREVER, PACE_SLACK, WAVES_OFFSET, Cluster, Launch, Stage, WaveState, Worker
from wavetank.target import TARGETS, Target
from wavetank.target.occupancy import occupancy

# Workgroups open together only if their state fits in the host's cache, where that costs next to nothing.
_CACHED_BYTES = 2 << 20
# A thread's first capacity for workgroups grows only if none has started for this long.
STUCK_INSTRUCTIONS = 1 << 25
_occupancy = lru_cache(1024)(occupancy)


def clusters_on_gpu(launch: Launch, kernel: KernelInfo, target: Target, shape: abi.Shape) -> int:
    """The most that any product which runs this code can hold at once."""
    descriptor, workgroups = kernel.descriptor, 0
    for each in [TARGETS[name] for name in target.covers] or [target]:
        found = _occupancy(
            each,
            wave_size=descriptor.wave_size,
            vgprs=descriptor.vgprs,
            sgprs=kernel.sgpr_count,
            lds=descriptor.lds_size + shape.dynamic_lds,
            workgroup_size=prod(shape.block),
            wgp_mode=descriptor.wgp_mode,
        )
        # A split workgroup's waves can fill what whole ones leave of each CU.
        per_unit = max(found.workgroups_per_unit, 1) + descriptor.split_workgroups
        workgroups = max(workgroups, per_unit * (each.product.most_compute_units or each.product.compute_units))
    return max(workgroups // int(launch.workgroups), 1)


def patience(waves: int) -> int:
    """The instructions for which so many resident waves may poll before more are let in. Each gets several turns."""
    return min(max(2048 * waves, 1 << 22), STUCK_INSTRUCTIONS)


def pace(launch: Launch, together: int, touched_per_cluster: int) -> Stage:
    """Set up the default order, given how many clusters can be resident both on the GPU and here.

    In all but a small grid, waves that have no LDS and have met at no barrier are taken to share nothing.
    """
    fits = launch.clusters <= together
    is_small = fits and launch.clusters * touched_per_cluster <= _CACHED_BYTES
    is_paced = launch.waves > 1 and (is_small or launch.clusters == 1 or launch.lds_size)
    launch.horizon, launch.hold_at = PACE_SLACK if is_paced else FOREVER, FOREVER
    if not fits or launch.clusters == 1 or launch.cluster_step > 1:
        return Stage.FREE
    if not is_small:
        return Stage.WORKING
    launch.hold_at = MEMORY_LATENCY
    return Stage.OPENING


def shuffle(launch: Launch, together: int, seed: int) -> tuple[NDArray[np.uint32], int]:
    """Set up a seeded order. Returns the table that the launch points to, and the generator's first state.

    A GPU starts workgroups in order, and kernels may rely on that, so only those resident together change places.
    """
    launch.window, launch.horizon, launch.hold_at = min(together, launch.clusters), FOREVER, 0
    left_over = launch.clusters % launch.window
    # NumPy's generators may change from one version to the next, and a seed must not.
    keys = np.frombuffer(hashlib.shake_128(b"%d" % seed).digest(8 * (launch.window + left_over + 1)), "<u8")
    parts = np.split(keys[1:], [launch.window])
    order = np.concatenate([np.argsort(part, kind="stable") for part in parts]).astype(np.uint32)
    launch.order = order.ctypes.data
    return order, int(keys[0])


def share_out(launch: Launch, workers: Sequence[Worker], *, may_move: bool) -> None:
    """As threads join a launch with stages, give each an equal share, or the first would hold all the clusters."""
    first = workers[0]
    slots = list((c_uint64 * first.prepared).from_address(first.slots))
    resident, free = slots[: first.resident], slots[first.resident :]
    if may_move and len(resident) > 1:
        resident = resident[first.cursor :] + resident[: first.cursor]  # the first keeps the one that it is running
        shares = [resident[number :: len(workers)] for number in range(len(workers))]
        first.arena, first.cursor = first.arena + (len(resident) - len(shares[0])) * launch.slot_stride, 0
        for worker, share in zip(workers, shares, strict=True):
            _adopt(launch, worker, share, free if worker is first else [])
    for worker in workers:
        taken = worker.resident + worker.claimed_end - worker.claimed
        worker.stage, worker.capacity = first.stage, max(-(-launch.clusters // len(workers)), taken)


def _adopt(launch: Launch, worker: Worker, resident: list[int], free: list[int]) -> None:
    worker.resident, worker.prepared = len(resident), len(resident) + len(free)
    (c_uint64 * worker.prepared).from_address(worker.slots)[:] = resident + free
    for cluster in resident:
        Cluster.from_address(cluster).worker = addressof(worker)
        for number in range(launch.waves):
            WaveState.from_address(cluster + WAVES_OFFSET + number * launch.wave_stride).worker = addressof(worker)


class Rendezvous:
    """Where host threads wait until they have all reached a stage."""

    def __init__(self) -> None:
        self._changed, self._is_broken = threading.Condition(), False

    def arrive(self, worker: Worker, stage: int) -> None:
        with self._changed:
            worker.stage = stage
            self._changed.notify_all()

    def wait(self, workers: Sequence[Worker], stage: int) -> None:
        with self._changed:
            self._changed.wait_for(lambda: self._is_broken or all(each.stage >= stage for each in workers))

    def abandon(self) -> None:
        with self._changed:
            self._is_broken = True
            self._changed.notify_all()
