"""Access between devices. Each can be given access to any other, over a direct link."""

from wavetank.hip.entry_point import Int, UInt, Word, entry
from wavetank.hip.runtime import Runtime
from wavetank.hip.status import Status, require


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
    peers.set_enabled(device, peer, is_enabled=bool(is_enabled))
