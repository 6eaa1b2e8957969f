// ROCm SMI and AMD SMI. They say which GPUs there are and how they are linked, from the files that topology.py writes.
// There are no clocks or sensors to read: the calls in smi.tsv that are not defined here are refused.
#include "shim.h"

#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// Both libraries number these alike.
enum { SMI_SUCCESS, SMI_INVALID_ARGUMENTS, SMI_NOT_SUPPORTED };
enum { SMI_PCIE = 1, SMI_XGMI = 2, KFD_XGMI = 11, SMI_GPU = 1, SMI_TEXT = 256, SMI_UUID = 38 };
#define VENDOR "Advanced Micro Devices, Inc. [AMD/ATI]"

// Node 0 is the host. Returns whether the GPU has that file.
static bool read_node(word gpu, const char *file, char *text, size_t size) {
  char path[4096];
  snprintf(path, sizeof path, "%s/" DRIVER_FILES "/sys/class/kfd/kfd/topology/nodes/%lu/%s",
           getenv(FOLDER_VARIABLE) ?: "", gpu + 1, file);
  FILE *stream = gpu < UINT32_MAX ? fopen(path, "re") : NULL;
  if (!stream) return false;
  text[fread(text, 1, size - 1, stream)] = 0;
  fclose(stream);
  return true;
}

static word value_in(word gpu, const char *file, const char *key) {
  char text[4096] = "\n", line[64];
  snprintf(line, sizeof line, "\n%s ", key);
  const char *found = read_node(gpu, file, text + 1, sizeof text - 1) ? strstr(text, line) : NULL;
  return found ? strtoul(found + strlen(line), NULL, 10) : 0;
}

static word property(word gpu, const char *key) { return value_in(gpu, "properties", key); }
static bool is_gpu(word gpu) { return property(gpu, "simd_count"); }
static word memory_of(word gpu) { return value_in(gpu, "mem_banks/0/properties", "size_in_bytes"); }
static word bus_id_of(word gpu) { return property(gpu, "domain") << 32 | property(gpu, "location_id"); }

static uint32_t count_gpus(void) {
  uint32_t count = 0;
  while (is_gpu(count)) count++;
  return count;
}

static word driver_id_of(word gpu) {
  char text[32] = "";
  read_node(gpu, "gpu_id", text, sizeof text);
  return strtoul(text, NULL, 10);
}

// 90010 is gfx90a, which SMI gives as 0x90a.
static word target_of(word gpu) {
  word version = property(gpu, "gfx_target_version"), major = version / 10000;
  return major / 10 << 12 | major % 10 << 8 | version / 100 % 100 << 4 | version % 100;
}

// A GPU's first link is to the host, and the rest are to the other GPUs in turn.
static word link_property(word from, word to, const char *key) {
  char file[64];
  snprintf(file, sizeof file, "io_links/%lu/properties", to < from ? to + 1 : to);
  return value_in(from, file, key);
}

static int give_text(word gpu, const char *text, char *out, uint32_t size) {
  if (!is_gpu(gpu) || !out || !size) return SMI_INVALID_ARGUMENTS;
  snprintf(out, size, "%.*s", (int)strcspn(text, "\n"), text);
  return SMI_SUCCESS;
}

#define GIVE(is_valid, out, value) ((is_valid) && (out) ? (*(out) = (value), SMI_SUCCESS) : SMI_INVALID_ARGUMENTS)

// ROCm SMI takes a GPU's index. AMD SMI takes a handle, which here is one more than that.
#define INDEX(handle) ((handle) - 1)
#define BOTH(rocm_name, amd_name, type, value)                                                           \
  EXPORTED int rocm_name(uint32_t gpu, type *out) { return GIVE(is_gpu(gpu), out, value); }              \
  EXPORTED int amd_name(word handle, type *out) { return INDEX(handle) < UINT32_MAX ? rocm_name(INDEX(handle), out) : SMI_INVALID_ARGUMENTS; }

BOTH(rsmi_dev_pci_id_get, amdsmi_get_gpu_bdf_id, uint64_t, bus_id_of(gpu))
BOTH(rsmi_dev_id_get, amdsmi_get_gpu_id, uint16_t, property(gpu, "device_id"))
BOTH(rsmi_topo_get_numa_node_number, amdsmi_topo_get_numa_node_number, uint32_t, 0)
BOTH(rsmi_topo_numa_affinity_get, amdsmi_get_gpu_topo_numa_affinity, int32_t, 0)
BOTH(rsmi_dev_metrics_xcd_counter_get, amdsmi_get_gpu_xcd_counter, uint16_t, property(gpu, "num_xcc"))

EXPORTED int rsmi_init(void) { return SMI_SUCCESS; }
EXPORTED int rsmi_shut_down(void) { return SMI_SUCCESS; }
EXPORTED int rsmi_num_monitor_devices(uint32_t *out) { return GIVE(true, out, count_gpus()); }
EXPORTED int rsmi_dev_vendor_id_get(uint32_t gpu, uint16_t *out) { return GIVE(is_gpu(gpu), out, property(gpu, "vendor_id")); }
EXPORTED int rsmi_dev_unique_id_get(uint32_t gpu, word *out) { return GIVE(is_gpu(gpu), out, property(gpu, "unique_id")); }
EXPORTED int rsmi_dev_guid_get(uint32_t gpu, word *out) { return GIVE(is_gpu(gpu), out, driver_id_of(gpu)); }
EXPORTED int rsmi_dev_node_id_get(uint32_t gpu, uint32_t *out) { return GIVE(is_gpu(gpu), out, gpu + 1); }
EXPORTED int rsmi_dev_partition_id_get(uint32_t gpu, uint32_t *out) { return GIVE(is_gpu(gpu), out, 0); }
EXPORTED int rsmi_dev_target_graphics_version_get(uint32_t gpu, word *out) { return GIVE(is_gpu(gpu), out, target_of(gpu)); }
EXPORTED int rsmi_dev_memory_total_get(uint32_t gpu, int kind, word *out) { return GIVE(is_gpu(gpu), out, memory_of(gpu)); }
// Each process has its devices to itself, so another's memory never counts against them.
EXPORTED int rsmi_dev_memory_usage_get(uint32_t gpu, int kind, word *out) { return GIVE(is_gpu(gpu), out, 0); }
EXPORTED int rsmi_dev_vendor_name_get(uint32_t gpu, char *out, uint32_t size) { return give_text(gpu, VENDOR, out, size); }

// Libraries ask in order to learn whether a fault in old firmware needs working round.
EXPORTED int rsmi_dev_firmware_version_get(uint32_t gpu, int block, word *out) { return GIVE(is_gpu(gpu), out, 9999); }

EXPORTED int rsmi_dev_drm_render_minor_get(uint32_t gpu, uint32_t *out) {
  return GIVE(is_gpu(gpu), out, property(gpu, "drm_render_minor"));
}

EXPORTED int rsmi_dev_xgmi_hive_id_get(uint32_t gpu, word *out) {
  word hive = property(gpu, "hive_id");
  return is_gpu(gpu) && !hive ? SMI_NOT_SUPPORTED : GIVE(hive, out, hive);
}

EXPORTED int rsmi_dev_name_get(uint32_t gpu, char *out, uint32_t size) {
  char name[SMI_TEXT] = "";
  read_node(gpu, "name", name, sizeof name);
  return give_text(gpu, name, out, size);
}

EXPORTED int rsmi_dev_market_name_get(uint32_t gpu, char *out, uint32_t size) { return rsmi_dev_name_get(gpu, out, size); }
EXPORTED int rsmi_dev_brand_get(uint32_t gpu, char *out, uint32_t size) { return rsmi_dev_name_get(gpu, out, size); }

struct smi_version {
  uint32_t major, minor, patch;
  const char *build;
};

EXPORTED int rsmi_version_get(struct smi_version *out) { return GIVE(true, out, ((struct smi_version){7, 8, 0, "wavetank"})); }

EXPORTED int rsmi_status_string(uint32_t status, const char **out) {
  static const char *const texts[] = {"success", "invalid arguments", "not supported under wavetank"};
  return GIVE(true, out, status <= SMI_NOT_SUPPORTED ? texts[status] : "unknown error");
}

static bool are_linked(word from, word to) { return is_gpu(from) && is_gpu(to) && from != to; }

static int link_type(word from, word to, word *hops, int *type) {
  bool is_xgmi = link_property(from, to, "type") == KFD_XGMI;
  return GIVE(are_linked(from, to), hops, is_xgmi ? 1 : 2) ?: GIVE(true, type, is_xgmi ? SMI_XGMI : SMI_PCIE);
}

static int link_weight(word from, word to, word *out) { return GIVE(are_linked(from, to), out, link_property(from, to, "weight")); }
static int link_access(word from, word to, bool *out) { return GIVE(is_gpu(from) && is_gpu(to), out, true); }

static int link_bandwidth(word from, word to, word *least, word *most) {
  return GIVE(are_linked(from, to), least, link_property(from, to, "min_bandwidth"))
             ?: GIVE(true, most, link_property(from, to, "max_bandwidth"));
}

#define BOTH_OF_LINK(rocm_name, amd_name, function, ...)                                                 \
  EXPORTED int rocm_name(uint32_t from, uint32_t to, void *out, void *more) { return function(from, to, __VA_ARGS__); } \
  EXPORTED int amd_name(word from, word to, void *out, void *more) { return function(INDEX(from), INDEX(to), __VA_ARGS__); }

BOTH_OF_LINK(rsmi_topo_get_link_type, amdsmi_topo_get_link_type, link_type, out, more)
BOTH_OF_LINK(rsmi_topo_get_link_weight, amdsmi_topo_get_link_weight, link_weight, out)
BOTH_OF_LINK(rsmi_is_P2P_accessible, amdsmi_is_P2P_accessible, link_access, out)
BOTH_OF_LINK(rsmi_minmax_bandwidth_get, amdsmi_get_minmax_bandwidth_between_processors, link_bandwidth, out, more)

EXPORTED int amdsmi_init(void) { return SMI_SUCCESS; }
EXPORTED int amdsmi_shut_down(void) { return SMI_SUCCESS; }
EXPORTED int amdsmi_status_code_to_string(uint32_t status, const char **out) { return rsmi_status_string(status, out); }
EXPORTED int amdsmi_get_lib_version(struct smi_version *out) { return GIVE(true, out, ((struct smi_version){26, 0, 0, "wavetank"})); }
EXPORTED int amdsmi_get_processor_type(word handle, int *out) { return GIVE(is_gpu(INDEX(handle)), out, SMI_GPU); }
EXPORTED int amdsmi_get_gpu_memory_total(word handle, int kind, word *out) { return GIVE(is_gpu(INDEX(handle)), out, memory_of(INDEX(handle))); }
EXPORTED int amdsmi_get_gpu_memory_usage(word handle, int kind, word *out) { return GIVE(is_gpu(INDEX(handle)), out, 0); }
EXPORTED int amdsmi_get_gpu_vendor_name(word handle, char *out, size_t size) { return give_text(INDEX(handle), VENDOR, out, size); }

// With no array, it only counts.
static int list_handles(word first, uint32_t total, uint32_t *count, word *handles) {
  if (!count) return SMI_INVALID_ARGUMENTS;
  if (!handles || *count > total) *count = total;
  for (uint32_t each = 0; handles && each < *count; each++) handles[each] = first + each;
  return SMI_SUCCESS;
}

// Each GPU has a socket of its own, with the same handle.
EXPORTED int amdsmi_get_socket_handles(uint32_t *count, word *out) { return list_handles(1, count_gpus(), count, out); }

EXPORTED int amdsmi_get_processor_handles(word socket, uint32_t *count, word *out) {
  return is_gpu(INDEX(socket)) ? list_handles(socket, 1, count, out) : SMI_INVALID_ARGUMENTS;
}

EXPORTED int amdsmi_get_processor_handles_by_type(word socket, int type, word *out, uint32_t *count) {
  return is_gpu(INDEX(socket)) ? list_handles(socket, type == SMI_GPU, count, out) : SMI_INVALID_ARGUMENTS;
}

static word bdf_of(word gpu) { return property(gpu, "domain") << 16 | property(gpu, "location_id"); }
EXPORTED int amdsmi_get_gpu_device_bdf(word handle, word *out) { return GIVE(is_gpu(INDEX(handle)), out, bdf_of(INDEX(handle))); }

EXPORTED int amdsmi_get_processor_handle_from_bdf(word bdf, word *out) {
  word gpu = 0;
  while (is_gpu(gpu) && bdf_of(gpu) != bdf) gpu++;
  return GIVE(is_gpu(gpu), out, gpu + 1);
}

EXPORTED int amdsmi_get_socket_info(word socket, size_t size, char *out) {
  char text[32];
  word bdf = bdf_of(INDEX(socket));
  snprintf(text, sizeof text, "%04lx:%02lx:00", bdf >> 16, bdf >> 8 & 0xff);
  return give_text(INDEX(socket), text, out, size);
}

EXPORTED int amdsmi_get_gpu_device_uuid(word handle, uint32_t *size, char *out) {
  char text[SMI_UUID];
  word id = property(INDEX(handle), "unique_id");
  snprintf(text, sizeof text, "00000000-0000-1000-%04lx-%012lx", id >> 48, id << 16 >> 16);
  return give_text(INDEX(handle), text, out, size ? *size : 0);
}

// These have ROCm 7's layouts, without the fields that later releases add at the end.
struct smi_asic {
  char name[SMI_TEXT];
  uint32_t vendor_id;
  char vendor[SMI_TEXT];
  uint32_t subvendor_id;
  word device_id;
  uint32_t revision;
  char serial[SMI_TEXT];
  uint32_t slot, compute_units;
  word target;
};

EXPORTED int amdsmi_get_gpu_asic_info(word handle, struct smi_asic *out) {
  word gpu = INDEX(handle);
  if (!is_gpu(gpu) || !out) return SMI_INVALID_ARGUMENTS;
  *out = (struct smi_asic){.vendor = VENDOR, .device_id = property(gpu, "device_id"), .slot = gpu, .target = target_of(gpu)};
  out->vendor_id = out->subvendor_id = property(gpu, "vendor_id");
  out->compute_units = property(gpu, "simd_count") / property(gpu, "simd_per_cu");
  snprintf(out->serial, SMI_TEXT, "%016lX", property(gpu, "unique_id"));
  return rsmi_dev_name_get(gpu, out->name, SMI_TEXT);
}

struct smi_enumeration {
  uint32_t render_node, card, node, hip_device;
  char uuid[SMI_TEXT];
};

EXPORTED int amdsmi_get_gpu_enumeration_info(word handle, struct smi_enumeration *out) {
  word gpu = INDEX(handle);
  struct smi_enumeration numbers = {property(gpu, "drm_render_minor"), gpu, gpu + 1, gpu};
  snprintf(numbers.uuid, SMI_TEXT, "GPU-%016lx", property(gpu, "unique_id"));
  return GIVE(is_gpu(gpu), out, numbers);
}

struct smi_node {
  word driver_id;
  uint32_t node, partition;
};

EXPORTED int amdsmi_get_gpu_kfd_info(word handle, struct smi_node *out) {
  return GIVE(is_gpu(INDEX(handle)), out, ((struct smi_node){driver_id_of(INDEX(handle)), handle}));
}

struct smi_usage {
  uint32_t total_mib, used_mib;
};

EXPORTED int amdsmi_get_gpu_vram_usage(word handle, struct smi_usage *out) {
  return GIVE(is_gpu(INDEX(handle)), out, ((struct smi_usage){memory_of(INDEX(handle)) >> 20}));
}

#define REFUSE_SMI(name) EXPORTED int name(void) { return SMI_NOT_SUPPORTED; }
EACH_OTHER_SMI(REFUSE_SMI)
