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

template <class Operator>
KernelPtr prepare_by_type(const Operator& op, const Request& request, const KernelVariant& variant) {
  if (request.problem.has_integral_tensors()) {
    if constexpr (AnyOf<Operator, Binary, Unary, Reduce>) {
      return prepare_integral(op, request, variant);
    } else if constexpr (!MovesValues<Operator> && !AnyOf<Operator, Cast, Compare, Where, Modulo, Scatter, TopK>) {
      decline_operator(request.problem);
    }
  }
  return prepare(op, request, variant);
}

KernelPtr prepare_any(const Request& request) {
  const Problem& problem = request.problem;
  const bool only_copies = moves_values(problem.op) && problem.has_one_encoding();
  if (problem.precision != Precision::f32 && !only_copies && !is_reencoding(problem)) {
    return prepare_f32_fallback(request, prepare_any, prepare_any);
  }
  return prepare_within_limits(request, [&](const KernelVariant& variant) {
    if (is_reencoding(problem)) return prepare_reencoding(request, variant);
    return std::visit([&](const auto& op) { return prepare_by_type(op, request, variant); }, problem.op);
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
          .precisions = {Precision::f32, Precision::f16, Precision::bf16},
          .algorithms = {kCpuVariant, kGpuVariant},
          .list_variants = list_variants,
          .list_devices = list_devices,
          .open_device = Session::open,
          .has_integers = true,
          .fuses = fuses_gelu};
}

}  // namespace ridge::opencl
