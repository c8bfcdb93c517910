#include "kernels/providers/opencl/provider.h"

#include "kernels/core/f32_fallback.h"
#include "kernels/core/loops.h"
#include "kernels/providers/opencl/devices.h"
#include "kernels/providers/opencl/kernels.h"
#include "kernels/runtime/runtime.h"
#include "support/version.h"

namespace ridge::opencl {
namespace {

KernelPtr prepare(const Conv& conv, const Request& request, const KernelVariant& variant) {
  if (conv.is_depthwise(request.problem.inputs[0])) return prepare_depthwise(conv, request, variant);
  return prepare_gemm(request, variant);
}

KernelPtr prepare(const Gemm& /*gemm*/, const Request& request, const KernelVariant& variant) {
  return prepare_gemm(request, variant);
}

template <class Operator>
KernelPtr prepare(const Operator& /*op*/, const Request& request, const KernelVariant& variant) {
  if constexpr (MovesValues<Operator>) {
    return prepare_movement(request, variant);
  } else if constexpr (AnyOf<Operator, Activation, Binary>) {
    return prepare_elementwise(request, variant);
  } else {
    decline_operator(request.problem);
  }
}

KernelPtr prepare_any(const Request& request) {
  if (request.problem.precision != Precision::f32 && !is_reencoding(request.problem)) {
    return prepare_f32_fallback(request, prepare_any, prepare_any);
  }
  return prepare_within_limits(request, [&](const KernelVariant& variant) {
    if (is_reencoding(request.problem)) return prepare_reencoding(request, variant);
    return std::visit([&](const auto& op) { return prepare(op, request, variant); }, request.problem.op);
  });
}

// The variant for the device's type comes first. Only GEMM kernels have work-groups of over 64 items.
std::vector<Variant> list_variants(const Problem& problem, const Runtime& runtime) {
  constexpr double kMismatchPenalty = 4;  // the cost factor of the variant for the other type of device
  const DeviceInfo& device = runtime.device->info();
  const double cost = static_cast<double>(problem.operations()) / 2;
  std::vector<Variant> variants = {{kCpuVariant, cost * (device.is_cpu() ? 1 : kMismatchPenalty)}};
  double factor = device.is_cpu() ? kMismatchPenalty : 1;
  for (Index items = uses_gemm(problem) ? kLargestGroup : 64; items >= 16; items /= 4, factor *= 1.1) {
    variants.push_back({std::string(kGpuVariant) + "/" + std::to_string(items), cost * factor});
  }
  std::ranges::stable_sort(variants, {}, &Variant::cost);
  return variants;
}

}  // namespace

KernelPtr prepare_within_limits(const Request& request,
                                const std::function<KernelPtr(const KernelVariant&)>& prepare_in) {
  for (KernelVariant variant(request.device->info(), request.algorithm);; variant.most_items /= 2) {
    try {
      return prepare_in(variant);
    } catch (const GroupTooLarge&) {
      if (variant.most_items == 1) throw;
    }
  }
}

Provider provider() {
  return {.name = "opencl",
          .version = std::string(build_info().version),
          .factory = prepare_any,
          .precisions = {Precision::f32, Precision::f16},
          .algorithms = {kCpuVariant, kGpuVariant},
          .list_variants = list_variants,
          .list_devices = list_devices,
          .open_device = Session::open};
}

}  // namespace ridge::opencl
