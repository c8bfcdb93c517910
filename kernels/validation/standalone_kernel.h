#pragma once

#include <vector>

#include "kernels/core/provider.h"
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

  // Runs once and returns the channels-first output. Throws if the kernel wrote outside its buffers.
  Tensor run_guarded() const { return run_guarded(*kernel_); }
  // The same for another instance of the kernel, bound to the same buffers.
  Tensor run_guarded(Kernel& twin) const;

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
    bool is_gap(Index position) const { return pixel_stride > 0 && position % pixel_stride >= shape[1]; }
    Buffer for_kernel() const;
    void store(const Tensor& tensor) const;
    Tensor load(const Encoding& stored_as) const;  // an in-place output's encoding may differ from `encoding`
    bool guards_intact() const;
  };

  const Runtime& runtime_;
  KernelPtr kernel_;
  Encoding output_encoding_;
  std::vector<Guarded> buffers_;  // the inputs, the scratch, then the output unless it is in place
  std::size_t output_ = 0;
  Binding binding_;
};

// The case's output from the reference provider.
Tensor reference_output(const KernelCase& work, Index threads = 1);

}  // namespace ridge
