#pragma once

#include <vector>

#include "kernels/core/provider.h"
#include "kernels/runtime/runtime.h"
#include "kernels/validation/kernel_case.h"
#include "support/system/memory.h"

namespace ridge {

// How buffers are placed, as a plan might. Each setting applies only if the kernel's traits allow it.
struct Placement {
  Layout arriving = Layout::channels_last;
  Index pixel_gap = 0;  // unused elements after each pixel
  bool in_place = false;
  Index guards = 256;  // elements on each side of a buffer. A memory checker sees more without them
};

// Prepares a case's kernel for images that arrive in this layout.
KernelPtr prepare_case(const Provider& provider, const KernelCase& work, const Runtime& runtime,
                       Layout arriving = Placement().arriving);

// One kernel outside a network, on buffers of its own layouts with guard values around them.
class StandaloneKernel {
 public:
  StandaloneKernel(const Provider& provider, const KernelCase& work, const Runtime& runtime,
                   const Placement& placement = {});

  Kernel& kernel() const { return *kernel_; }
  const Binding& binding() const { return binding_; }

  // Runs once and returns the first output, channels-first. Throws if the kernel wrote outside its buffers.
  Tensor run_guarded() const { return run_guarded(*kernel_); }
  // The same for another instance of the kernel, bound to the same buffers.
  Tensor run_guarded(Kernel& twin) const;
  // Any output of the last such run.
  Tensor output(std::size_t index) const;

 private:
  struct Guarded {
    Shape shape;
    Layout layout;
    Encoding encoding;
    Index pixel_stride;
    Index elements;
    Index guards;
    AlignedMemory memory;
    std::unique_ptr<DeviceMemory> mirror;  // the copy that a kernel on a device works on

    Guarded(const Shape& tensor_shape, Layout tensor_layout, const Encoding& stored_as, Index pixel_gap,
            Index guard_elements);
    std::span<std::byte> bytes() const { return std::span(memory.bytes(), (elements + 2 * guards) * encoding.bytes()); }
    Buffer on_host() const { return {memory.bytes() + guards * encoding.bytes(), pixel_stride}; }
    Buffer for_kernel() const;
    void store(const Tensor& tensor) const;
    Tensor load(const Encoding& stored_as) const;  // an in-place output's encoding may differ from `encoding`
    bool guards_intact() const;
  };

  const Runtime& runtime_;
  KernelPtr kernel_;
  Problem problem_;
  std::vector<Guarded> buffers_;      // the inputs, the scratch, then the outputs that are not in place
  std::vector<std::size_t> outputs_;  // their places in buffers_
  Binding binding_;
};

// The case's outputs from the reference provider, or the first of them.
std::vector<Tensor> reference_outputs(const KernelCase& work, Index threads = 1);
Tensor reference_output(const KernelCase& work, Index threads = 1);

}  // namespace ridge
