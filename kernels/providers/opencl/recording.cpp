#include "kernels/providers/opencl/recording.h"

namespace ridge::opencl {
namespace {

thread_local std::vector<Launched>* recorded = nullptr;

}  // namespace

std::vector<Launched> record_launches(Kernel& kernel) {
  std::vector<Launched> launches;
  recorded = &launches;
  kernel.run();
  recorded = nullptr;
  return launches;
}

std::vector<Launched>* recorded_launches() { return recorded; }

}  // namespace ridge::opencl
