"""Prints what a program under wavetank exec is told of two GPUs, in each of the ways that programs ask."""

import ctypes as c
import json
import os
import re
import stat
import subprocess
from pathlib import Path

hip, rsmi, amdsmi = map(c.CDLL, ("libamdhip64.so", "/opt/rocm/lib/librocm_smi64.so.1", "libamd_smi.so"))
NODES = Path("/sys/class/kfd/kfd/topology/nodes")


def ask(function, *before, kind=c.c_uint64, after=()):
    answer = kind()
    assert function(*before, c.byref(answer), *after) == 0, function.__name__
    return answer.value


def gpu(domain, location, unique_id, memory):
    return {"bus": f"{domain:04x}:{location >> 8:02x}:00.0", "uuid": f"{unique_id:016x}", "memory": memory}


def table(path):
    return {name: int(value) for name, value in map(str.split, path.read_text().splitlines())}


def from_hip(number):
    return {
        "bus": ask(hip.hipDeviceGetPCIBusId, kind=c.c_char * 32, after=(32, number)).decode(),
        "uuid": ask(hip.hipDeviceGetUuid, kind=c.c_char * 16, after=(number,)).decode(),
        "memory": ask(hip.hipDeviceTotalMem, after=(number,)),
    }


def from_kfd(node):
    values, bank = table(node / "properties"), table(node / "mem_banks/0/properties")
    return gpu(values["domain"], values["location_id"], values["unique_id"], bank["size_in_bytes"])


def from_rsmi(number):
    bus, memory = ask(rsmi.rsmi_dev_pci_id_get, number), ask(rsmi.rsmi_dev_memory_total_get, number, 0)
    return gpu(bus >> 32, bus & 0xFFFF, ask(rsmi.rsmi_dev_unique_id_get, number), memory)


def from_amdsmi(handle):
    bus, memory = ask(amdsmi.amdsmi_get_gpu_device_bdf, handle), ask(amdsmi.amdsmi_get_gpu_memory_total, handle, 0)
    numbers = c.create_string_buffer(272)
    assert amdsmi.amdsmi_get_gpu_enumeration_info(handle, numbers) == 0
    return gpu(bus >> 16, bus & 0xFFFF, int(numbers.raw[20:36], 16), memory)


def output(*command):
    return subprocess.check_output(command, text=True)


assert rsmi.rsmi_init(0) == amdsmi.amdsmi_init(2) == 0
sockets = (c.c_uint64 * 2)()
assert amdsmi.amdsmi_get_socket_handles(c.byref(c.c_uint32(2)), sockets) == 0
one = c.byref(c.c_uint32(1))
handles = [c.c_uint64(ask(amdsmi.amdsmi_get_processor_handles, c.c_uint64(each), one)) for each in sockets]
nodes, hops = sorted(NODES.iterdir()), c.byref(c.c_uint64())
seen = {
    "hip": [from_hip(number) for number in range(ask(hip.hipGetDeviceCount))],
    "kfd": [from_kfd(node) for node in nodes if int((node / "gpu_id").read_text())],
    "rsmi": [from_rsmi(number) for number in range(ask(rsmi.rsmi_num_monitor_devices))],
    "amdsmi": list(map(from_amdsmi, handles)),
    "nodes": [[table(node / "properties")[key] for key in ("gfx_target_version", "simd_count")] for node in nodes],
    "link_types": [
        ask(rsmi.rsmi_topo_get_link_type, 1, 0, hops),
        ask(amdsmi.amdsmi_topo_get_link_type, *handles, hops),
    ],
    "temperature_status": amdsmi.amdsmi_get_temp_metric(handles[0], 0, 0, hops),
    "rocminfo": re.findall(r"(?s)Name: +(gfx\w+).*?Uuid: +(\S+).*?Compute Unit: +(\d+)", output("rocminfo")),
    "hipconfig": output("hipconfig", "--platform").split(),
    "is_character_device": stat.S_ISCHR(os.stat("/dev/kfd").st_mode) and os.access("/dev/kfd", os.R_OK | os.W_OK),
    "folder_mode": stat.S_IMODE(os.stat(os.environ["WAVETANK_HIP_FOLDER"]).st_mode),
}
seen["vendors"] = [output("cat", f"/sys/bus/pci/devices/{each['bus']}/vendor") for each in seen["kfd"]]
seen |= {name: output(name).split() for name in ("amdgpu-arch", "offload-arch", "rocm_agent_enumerator")}
print(json.dumps(seen))
