#pragma once

#include "kernels/core/provider.h"
#include "kernels/providers/opencl/launch.h"
#include "kernels/providers/opencl/variant.h"

// One entry point for each operator. Each throws Unsupported for what it cannot do.
namespace ridge::opencl {

// Prepares the variant that the request asks for. Only a built kernel tells how large its work-groups can be, so if
// `prepare_in` throws GroupTooLarge it is called again with smaller ones.
KernelPtr prepare_within_limits(const Request& request,
                                const std::function<KernelPtr(const KernelVariant&)>& prepare_in);

// For a Gemm, or a Conv that is not depthwise.
KernelPlan plan_gemm(const Request& request, const KernelVariant& variant);
// Each algorithm with each of its tilings, for such a problem in f32. The names lack the variant's own.
std::vector<Variant> list_gemm_variants(const Problem& problem, const KernelVariant& variant, const DeviceInfo& device);

KernelPtr prepare_depthwise(const Conv& conv, const Request& request, const KernelVariant& variant);
KernelPtr prepare_elementwise(const Request& request, const KernelVariant& variant);  // Activation and Binary
KernelPtr prepare_movement(const Request& request, const KernelVariant& variant);

KernelPtr prepare(const Pool& pool, const Request& request, const KernelVariant& variant);
KernelPtr prepare(const Unary& unary, const Request& request, const KernelVariant& variant);
KernelPtr prepare(const MatMul& matmul, const Request& request, const KernelVariant& variant);
KernelPtr prepare(const Reduce& reduce, const Request& request, const KernelVariant& variant);
KernelPtr prepare(const Normalize& normalize, const Request& request, const KernelVariant& variant);
KernelPtr prepare(const Lrn& lrn, const Request& request, const KernelVariant& variant);
KernelPtr prepare(const Resize& resize, const Request& request, const KernelVariant& variant);
KernelPtr prepare(const Softmax& softmax, const Request& request, const KernelVariant& variant);
KernelPtr prepare(const LayerNorm& norm, const Request& request, const KernelVariant& variant);
KernelPtr prepare(const RmsNorm& norm, const Request& request, const KernelVariant& variant);
KernelPtr prepare(const Attention& attention, const Request& request, const KernelVariant& variant);
KernelPtr prepare(const Recurrent& recurrent, const Request& request, const KernelVariant& variant);

// These take tensors in f32, integers and booleans.
KernelPtr prepare(const Cast& cast, const Request& request, const KernelVariant& variant);
KernelPtr prepare(const Compare& compare, const Request& request, const KernelVariant& variant);
KernelPtr prepare(const Where& where, const Request& request, const KernelVariant& variant);
KernelPtr prepare(const Modulo& modulo, const Request& request, const KernelVariant& variant);
KernelPtr prepare(const Gather& gather, const Request& request, const KernelVariant& variant);
KernelPtr prepare(const Scatter& scatter, const Request& request, const KernelVariant& variant);
KernelPtr prepare(const TopK& top, const Request& request, const KernelVariant& variant);

// These take integers and booleans.
KernelPtr prepare_integral(const Binary& binary, const Request& request, const KernelVariant& variant);
KernelPtr prepare_integral(const Unary& unary, const Request& request, const KernelVariant& variant);
KernelPtr prepare_integral(const Reduce& reduce, const Request& request, const KernelVariant& variant);

// Adds a bias for each channel of a dense result, and applies an epilogue, in place: for a library that has neither.
class EpilogueStage {
 public:
  EpilogueStage(const Request& request, const KernelVariant& variant, Layout layout);

  // Empty if there is nothing to do.
  Launches bind(const Binding& buffers) const;

 private:
  Session& session_;
  KernelVariant variant_;
  Problem problem_;
  Layout layout_;
  std::shared_ptr<Memory> bias_;
  Program* program_ = nullptr;
};

}  // namespace ridge::opencl
