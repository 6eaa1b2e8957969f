"""Prints what AMD SMI's own Python package learns of each GPU."""

import json

import amdsmi

amdsmi.amdsmi_init()
handles = amdsmi.amdsmi_get_processor_handles()
for handle in handles:
    asic = amdsmi.amdsmi_get_gpu_asic_info(handle)
    facts = [asic["market_name"], asic["target_graphics_version"], asic["num_compute_units"]]
    facts += [
        amdsmi.amdsmi_get_gpu_enumeration_info(handle)["hip_id"],
        amdsmi.amdsmi_get_gpu_kfd_info(handle)["node_id"],
    ]
    assert amdsmi.amdsmi_get_gpu_vram_usage(handle)["vram_total"] > 0
    assert len(amdsmi.amdsmi_get_gpu_device_uuid(handle)) == 36
    assert amdsmi.amdsmi_get_processor_handle_from_bdf(amdsmi.amdsmi_get_gpu_device_bdf(handle)).value == handle.value
    print(json.dumps(facts))
assert amdsmi.amdsmi_topo_get_link_type(*handles) == {"hops": 1, "type": amdsmi.AmdSmiLinkType.AMDSMI_LINK_TYPE_XGMI}
amdsmi.amdsmi_shut_down()
