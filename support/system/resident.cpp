#include "support/system/resident.h"

#include "support/io/files.h"

namespace ridge {
namespace {

// getrusage would not do: its peak is inherited from the parent across exec.
Index status_bytes(std::string_view key) { return read_system_counter("/proc/self/status", key).value_or(0) * 1024; }

}  // namespace

Index resident_bytes() { return status_bytes("VmRSS:"); }

Index peak_resident_bytes() { return status_bytes("VmHWM:"); }

}  // namespace ridge
