#include "kernels/providers/opencl/api.h"

#include "support/error.h"

namespace ridge::opencl {
namespace {

// The statuses that a user can do something about.
std::string_view explain(cl_int status) {
  switch (status) {
    case CL_DEVICE_NOT_AVAILABLE: return "the device is not available";
    case CL_COMPILER_NOT_AVAILABLE: return "the driver has no compiler";
    case CL_MEM_OBJECT_ALLOCATION_FAILURE: return "the device is out of memory";
    case CL_OUT_OF_RESOURCES: return "the device is out of resources";
    case CL_OUT_OF_HOST_MEMORY: return "the driver is out of memory";
    case CL_INVALID_BINARY: return "the driver does not take the binary";
    default: return "the driver refused";
  }
}

}  // namespace

void check(cl_int status, std::string_view action) {
  if (status != CL_SUCCESS) fail<std::runtime_error>("OpenCL, {}: {} (status {})", action, explain(status), status);
}

}  // namespace ridge::opencl
