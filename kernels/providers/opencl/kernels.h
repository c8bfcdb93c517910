#pragma once

#include "kernels/providers/opencl/launch.h"
#include "kernels/providers/opencl/variant.h"

// One way in for each operator. Each throws Unsupported for what it cannot do.
namespace ridge::opencl {

// Prepares in the request's form. Only a built kernel tells how large its work-groups can be, so where `prepare_in`
// throws GroupTooLarge it is called again with smaller ones.
KernelPtr prepare_within_limits(const Request& request, const std::function<KernelPtr(const Form&)>& prepare_in);

KernelPtr prepare_product(const Request& request, const Form& form);  // Conv and Gemm
KernelPtr prepare_depthwise(const Conv& conv, const Request& request, const Form& form);
KernelPtr prepare_elementwise(const Request& request, const Form& form);  // Activation and Binary
KernelPtr prepare_movement(const Request& request, const Form& form);
KernelPtr prepare_cast(const Request& request, const Form& form);  // between f32 and f16

KernelPtr prepare(const Pool& pool, const Request& request, const Form& form);
KernelPtr prepare(const Unary& unary, const Request& request, const Form& form);
KernelPtr prepare(const MatMul& product, const Request& request, const Form& form);
KernelPtr prepare(const Reduce& reduce, const Request& request, const Form& form);
KernelPtr prepare(const Normalize& normalize, const Request& request, const Form& form);
KernelPtr prepare(const Lrn& lrn, const Request& request, const Form& form);
KernelPtr prepare(const Resize& resize, const Request& request, const Form& form);
KernelPtr prepare(const Softmax& softmax, const Request& request, const Form& form);

// Adds a bias for each channel of a dense result, and applies an epilogue, in place: for a library that has neither.
class EpilogueStage {
 public:
  EpilogueStage(const Request& request, const Form& form, Layout layout);

  // Empty if there is nothing to do.
  Launches bind(const Binding& buffers) const;

 private:
  Session& session_;
  Form form_;
  Problem problem_;
  Layout layout_;
  std::shared_ptr<Memory> bias_;
  Program* program_ = nullptr;
};

}  // namespace ridge::opencl
