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
  return make_queued_kernel(request, plan_gemm(request, variant));
}

KernelPtr prepare(const Gemm& /*gemm*/, const Request& request, const KernelVariant& variant) {
  return make_queued_kernel(request, plan_gemm(request, variant));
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

// Most kernels convert real values as they load and store them. These few take only f32.
bool needs_casts(const Problem& problem) {
  if (problem.precision == Precision::f32) return false;
  if (std::holds_alternative<Gather>(problem.op)) return !problem.has_one_encoding();
  const auto takes_f32 = []<class Operator>(const Operator&) {
    return AnyOf<Operator, Recurrent, Cast, Compare, Where, Modulo, Scatter, TopK>;
  };
  return std::visit(takes_f32, problem.op);
}

KernelPtr prepare_any(const Request& request) {
  const Problem& problem = request.problem;
  if (needs_casts(problem)) return prepare_f32_fallback(request, prepare_any, prepare_any);
  return prepare_within_limits(request, [&](const KernelVariant& variant) {
    return std::visit([&](const auto& op) { return prepare_by_type(op, request, variant); }, problem.op);
  });
}

// Those of one variant, cheapest first.
std::vector<Variant> list_settings(const Problem& problem, const KernelVariant& variant, const DeviceInfo& device) {
  const double cost = static_cast<double>(problem.operations()) / 2;
  std::vector<Variant> settings = {{"64", cost}, {"16", 1.1 * cost}};
  if (!variant.gpu) settings = {{"", cost}};
  if (uses_gemm(problem)) settings = list_gemm_variants(problem, variant, device);
  for (Variant& one : settings) one.name = variant.name() + (one.name.empty() ? "" : "/") + one.name;
  std::ranges::stable_sort(settings, {}, &Variant::cost);
  return settings;
}

// The most promising settings of the variant for the device's type, and then the best of the other variant.
std::vector<Variant> list_variants(const Problem& problem, const Runtime& runtime) {
  constexpr std::size_t kMostSettings = 23;
  constexpr double kMismatchPenalty = 4;
  const DeviceInfo& device = runtime.device->info();
  const KernelVariant own(device);
  std::vector<Variant> variants = list_settings(problem, own, device);
  variants.resize(std::min(variants.size(), kMostSettings));
  const KernelVariant other(device, own.gpu ? kCpuVariant : kGpuVariant);
  variants.push_back({list_settings(problem, other, device)[0].name, kMismatchPenalty * variants[0].cost});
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
  std::vector<std::string> algorithms = {kCpuVariant, kGpuVariant};
  algorithms.insert(algorithms.end(), kAlgorithms.begin(), kAlgorithms.end());
  return {.name = "opencl",
          .version = std::string(build_info().version),
          .factory = prepare_any,
          .precisions = all_precisions(),
          .algorithms = algorithms,
          .list_variants = list_variants,
          .list_devices = list_devices,
          .open_device = Session::open,
          .step_tolerance = 0,
          .has_integers = true,
          .fuses = fuses_gelu};
}

}  // namespace ridge::opencl
