"""Access between devices, each of which can be given access to any other."""

from wavetank.hip.entry_point import Int, UInt, Word, entry
from wavetank.hip.identity import has_xgmi
from wavetank.hip.runtime import Runtime
from wavetank.hip.status import Status, require

_PERFORMANCE_RANK, _ARRAY_ACCESS = 0, 3
_XGMI, _PCIE = (4, 1), (2, 2)  # HSA's number for the type of link, and its hops


@entry("hipDeviceCanAccessPeer")
def can_access(runtime: Runtime, out: Word, device: Int, peer: Int) -> None:
    runtime.program.put(out, "i", runtime.device_numbered(device) is not runtime.device_numbered(peer))


@entry("hipDeviceEnablePeerAccess", is_enabled=True)
@entry("hipDeviceDisablePeerAccess", flags=0, is_enabled=False)
def change_access(runtime: Runtime, peer: Int, flags: UInt, is_enabled: Int) -> None:
    require(flags == 0)
    require(runtime.device_numbered(peer) is not runtime.device, Status.InvalidDevice)
    device, peers = runtime.thread.device, runtime.heap.peers
    if_unchanged = Status.PeerAccessAlreadyEnabled if is_enabled else Status.PeerAccessNotEnabled
    require(((device, peer) in peers.enabled) != is_enabled, if_unchanged)
    if not is_enabled:  # kernels that are queued keep their access
        runtime.streams.wait(runtime.streams.everything(device), is_promised=False)
    peers.set_enabled(device, peer, is_enabled=bool(is_enabled))


@entry("hipDeviceGetP2PAttribute")
def get_link_attribute(runtime: Runtime, out: Word, attribute: Int, device: Int, peer: Int) -> None:
    """The performance rank is the link's type, as in AMD's runtime. Access, atomics and arrays are all supported."""
    require(runtime.device_numbered(device) is not runtime.device_numbered(peer), Status.InvalidDevice)
    require(0 <= attribute <= _ARRAY_ACCESS)
    runtime.program.put(out, "i", _link(runtime)[0] if attribute == _PERFORMANCE_RANK else 1)


@entry("hipExtGetLinkTypeAndHopCount")
def get_link(runtime: Runtime, device: Int, peer: Int, type_out: Word, hops_out: Word) -> None:
    require(min(device, peer) >= 0 and runtime.device_numbered(device) is not runtime.device_numbered(peer))
    for out, value in zip((type_out, hops_out), _link(runtime), strict=True):
        runtime.program.put(out, "I", value)


def _link(runtime: Runtime) -> tuple[int, int]:
    return _XGMI if has_xgmi(runtime.target) else _PCIE
