// AMD's benchmarks look their device up in ROCm SMI, and stop if it finds no driver. These shadow that library's own.
#include "shim.h"

enum { SMI_SUCCESS, SMI_INVALID_ARGUMENTS, SMI_NOT_SUPPORTED };

EXPORTED int rsmi_init(void) { return SMI_SUCCESS; }
EXPORTED int rsmi_shut_down(void) { return SMI_SUCCESS; }

EXPORTED int rsmi_num_monitor_devices(uint32_t *count) {
  if (!count) return SMI_INVALID_ARGUMENTS;
  *count = 1;
  return SMI_SUCCESS;
}

EXPORTED int rsmi_dev_pci_id_get(uint32_t device, uint64_t *id) {
  if (!id || device) return SMI_INVALID_ARGUMENTS;
  *id = 0;
  return SMI_SUCCESS;
}

// There are no clocks or sensors to read.
EXPORTED int rsmi_dev_gpu_clk_freq_get(void) { return SMI_NOT_SUPPORTED; }
EXPORTED int rsmi_dev_gpu_metrics_info_get(void) { return SMI_NOT_SUPPORTED; }
EXPORTED int rsmi_dev_metrics_xcd_counter_get(void) { return SMI_NOT_SUPPORTED; }
