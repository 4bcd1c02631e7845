/*
 * A stand-in for libnvidia-ml.so.1. It is compiled against NVIDIA's nvml.h, so
 * the compiler checks each signature and lays out each struct as the driver does.
 *
 * -DOLD leaves out what a driver of 2013 lacked, and -DBARE all that a report can
 * do without. At run time STANDIN names the state of the node, and STANDIN_GATE a
 * file: while it exists, nvmlInit hangs, after adding its pid as a line.
 */
#define NVML_NO_UNVERSIONED_FUNC_DEFS
#include <fcntl.h>
#include <nvml.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define MIB (1024ULL * 1024)
#define INSTANCE 100 /* the handle of a MIG instance */

static int is(const char *state) {
  const char *now = getenv("STANDIN");
  return now && strcmp(now, state) == 0;
}

static nvmlDevice_t handle(long id) { return (nvmlDevice_t){(void *)(id + 1)}; }
static long id(nvmlDevice_t device) { return (long)device.handle - 1; }
static inline int failing(nvmlDevice_t device, long index) { return is("failing") && id(device) == index; }

#define UNLESS_LOST(device) if (failing(device, 6)) return NVML_ERROR_GPU_IS_LOST
#define UNLESS_REFUSED(device) UNLESS_LOST(device); if (is("consumer")) return NVML_ERROR_NOT_SUPPORTED

#if defined(OLD) || defined(BARE)
#define NEWEST(name) name
#else
#define NEWEST(name) name##_v2
#endif

nvmlReturn_t NEWEST(nvmlInit)(void) {
  const char *gate = getenv("STANDIN_GATE");
  int fd = gate ? open(gate, O_WRONLY | O_APPEND) : -1;
  if (fd >= 0) {
    dprintf(fd, "%d\n", getpid());
    while (access(gate, F_OK) == 0) usleep(10000);
  }
  if (is("crash")) abort();
  return is("mismatch") ? NVML_ERROR_LIB_RM_VERSION_MISMATCH : NVML_SUCCESS;
}

nvmlReturn_t NEWEST(nvmlDeviceGetCount)(unsigned int *count) {
  *count = is("eight") || is("failing") ? 8 : is("mig") ? 2 : is("empty") ? 0 : 1;
  return NVML_SUCCESS;
}

nvmlReturn_t NEWEST(nvmlDeviceGetHandleByIndex)(unsigned int index, nvmlDevice_t *device) {
  if (is("forbidden")) return NVML_ERROR_NO_PERMISSION;
  if (is("failing") && index == 7) return NVML_ERROR_UNKNOWN;
  *device = handle(index);
  return NVML_SUCCESS;
}

#ifndef BARE
const char *nvmlErrorString(nvmlReturn_t result) {
  return result == NVML_ERROR_LIB_RM_VERSION_MISMATCH ? "Driver/library version mismatch" : "Unknown Error";
}

#ifdef OLD
#define VERSION "304.54"
#define PRODUCT "Tesla M2090"
#define TOTAL 5375
#else
#define VERSION "580.65.06"
#define PRODUCT (is("consumer") ? "NVIDIA GeForce RTX 2080 Ti" : "NVIDIA A100-SXM4-80GB")
#define TOTAL (is("consumer") ? 11264 : 81920)
#endif

nvmlReturn_t nvmlSystemGetDriverVersion(char *version, unsigned int length) {
  snprintf(version, length, "%s", VERSION);
  return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetName(nvmlDevice_t device, char *name, unsigned int length) {
  UNLESS_LOST(device);
  snprintf(name, length, "%s", PRODUCT);
  return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetComputeMode(nvmlDevice_t device, nvmlComputeMode_t *mode) {
  UNLESS_LOST(device);
  *mode = NVML_COMPUTEMODE_DEFAULT;
  if (is("eight") && id(device) == 5) *mode = NVML_COMPUTEMODE_EXCLUSIVE_PROCESS;
  if (is("eight") && id(device) == 6) *mode = NVML_COMPUTEMODE_EXCLUSIVE_THREAD;
  if (is("eight") && id(device) == 7) *mode = NVML_COMPUTEMODE_PROHIBITED;
  return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetMemoryInfo(nvmlDevice_t device, nvmlMemory_t *memory) {
  UNLESS_LOST(device);
  *memory = (nvmlMemory_t){.total = TOTAL * MIB, .used = 645 * MIB, .free = (TOTAL - 645) * MIB};
  return NVML_SUCCESS;
}

static int busy(nvmlDevice_t device) { return is("busy") || (is("eight") && id(device) == 4); }

nvmlReturn_t nvmlDeviceGetUtilizationRates(nvmlDevice_t device, nvmlUtilization_t *rates) {
  UNLESS_REFUSED(device);
  *rates = (nvmlUtilization_t){.gpu = busy(device) ? 97 : 0, .memory = 12};
  return NVML_SUCCESS;
}

/* Three processes on a busy GPU, so that a wrong stride would show. */
#define LIST_PROCESSES(name, type, first)                                     \
  nvmlReturn_t name(nvmlDevice_t device, unsigned int *count, type *infos) {  \
    UNLESS_REFUSED(device);                                                   \
    unsigned int room = *count;                                               \
    *count = busy(device) ? 3 : 0;                                            \
    if (room < *count) return NVML_ERROR_INSUFFICIENT_SIZE;                   \
    for (unsigned int i = 0; i < *count; i++)                                 \
      infos[i] = (type){.pid = i ? 5000001 + i : first, .usedGpuMemory = MIB}; \
    return NVML_SUCCESS;                                                      \
  }

#ifdef OLD
LIST_PROCESSES(nvmlDeviceGetComputeRunningProcesses, nvmlProcessInfo_v1_t, 5000001)
#else
#define MPS_SERVER getenv("STANDIN_MPS_SERVER")
LIST_PROCESSES(nvmlDeviceGetComputeRunningProcesses_v3, nvmlProcessInfo_t, MPS_SERVER ? atoi(MPS_SERVER) : 5000001)
LIST_PROCESSES(nvmlDeviceGetMPSComputeRunningProcesses_v3, nvmlProcessInfo_t, 6000000)

nvmlReturn_t nvmlDeviceGetMemoryInfo_v2(nvmlDevice_t device, nvmlMemory_v2_t *memory) {
  UNLESS_LOST(device);
  if (memory->version != nvmlMemory_v2) return NVML_ERROR_ARGUMENT_VERSION_MISMATCH;
  memory->total = (id(device) == INSTANCE ? 9728 : TOTAL) * MIB;
  memory->reserved = 645 * MIB;
  memory->used = busy(device) ? 4096 * MIB : 0;
  memory->free = memory->total - memory->reserved - memory->used;
  return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetPciInfo_v3(nvmlDevice_t device, nvmlPciInfo_t *pci) {
  UNLESS_LOST(device);
  *pci = (nvmlPciInfo_t){.bus = 0x3a + id(device)};
  return NVML_SUCCESS;
}

/* The minor numbers of neighbours are swapped. */
nvmlReturn_t nvmlDeviceGetMinorNumber(nvmlDevice_t device, unsigned int *minor) {
  UNLESS_LOST(device);
  *minor = id(device) ^ 1;
  return NVML_SUCCESS;
}

/* NVLink joins each four GPUs in a chain, and each two are behind one switch. */
nvmlReturn_t nvmlDeviceGetP2PStatus(nvmlDevice_t a, nvmlDevice_t b, nvmlGpuP2PCapsIndex_t kind, nvmlGpuP2PStatus_t *status) {
  int linked = is("eight") && id(a) / 4 == id(b) / 4 && labs(id(a) - id(b)) == 1;
  *status = linked || kind != NVML_P2P_CAPS_INDEX_NVLINK ? NVML_P2P_STATUS_OK : NVML_P2P_STATUS_NOT_SUPPORTED;
  return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetTopologyCommonAncestor(nvmlDevice_t a, nvmlDevice_t b, nvmlGpuTopologyLevel_t *level) {
  *level = is("eight") && id(a) / 2 == id(b) / 2 ? NVML_TOPOLOGY_SINGLE : NVML_TOPOLOGY_HOSTBRIDGE;
  return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetPersistenceMode(nvmlDevice_t device, nvmlEnableState_t *mode) {
  *mode = getenv("STANDIN_NO_PERSISTENCE") ? NVML_FEATURE_DISABLED : NVML_FEATURE_ENABLED;
  return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetTotalEccErrors(nvmlDevice_t device, nvmlMemoryErrorType_t type,
                                         nvmlEccCounterType_t counter, unsigned long long *count) {
  UNLESS_REFUSED(device);
  /* Every card has corrected errors, and uncorrected ones from before its last reset. */
  *count = type == NVML_MEMORY_ERROR_TYPE_CORRECTED || counter == NVML_AGGREGATE_ECC ? 9 : failing(device, 2) ? 2 : 0;
  return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetRemappedRows(nvmlDevice_t device, unsigned int *corrected, unsigned int *uncorrected,
                                       unsigned int *pending, unsigned int *failed) {
  UNLESS_REFUSED(device);
  *corrected = *uncorrected = 1;
  *pending = failing(device, 2) || failing(device, 3);
  *failed = failing(device, 4);
  return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetRetiredPagesPendingStatus(nvmlDevice_t device, nvmlEnableState_t *pending) {
  if (!failing(device, 5)) return NVML_ERROR_NOT_SUPPORTED;
  *pending = NVML_FEATURE_ENABLED;
  return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetMigMode(nvmlDevice_t device, unsigned int *current, unsigned int *pending) {
  UNLESS_REFUSED(device);
  *current = is("mig") ? NVML_DEVICE_MIG_ENABLE : NVML_DEVICE_MIG_DISABLE;
  *pending = !*current;
  return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetMaxMigDeviceCount(nvmlDevice_t device, unsigned int *count) {
  *count = 7;
  return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetMigDeviceHandleByIndex(nvmlDevice_t device, unsigned int index, nvmlDevice_t *instance) {
  if (id(device) != 0 || index != 2) return NVML_ERROR_NOT_FOUND;
  *instance = handle(INSTANCE);
  return NVML_SUCCESS;
}
#endif /* OLD */
#endif /* BARE */
