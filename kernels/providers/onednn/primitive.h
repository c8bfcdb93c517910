#pragma once

#include <optional>
#include <vector>

#include "kernels/core/kernel.h"
#include "kernels/providers/onednn/api.h"
#include "support/system/memory.h"

// The bridge between Ridge's kernels and oneDNN's primitives.
namespace ridge::onednn {

// A window as oneDNN takes it, where a dilation of 0 means none.
struct WindowArguments {
  explicit WindowArguments(const Window& window) {
    for (const Slide& slide : window) {
      kernel.push_back(slide.kernel);
      stride.push_back(slide.stride);
      dilation.push_back(slide.dilation - 1);
      before.push_back(slide.pad_before);
      after.push_back(slide.pad_after);
    }
  }

  Shape kernel, stride, dilation, before, after;
};

// ONEDNN_MAX_CPU_ISA can hold oneDNN below what the CPU has.
bool uses_isa(dnnl::cpu_isa isa);

// The type of a problem's tensors, where they all have the same.
DnnlType element_type(const Problem& problem);

Description describe(const Shape& shape, Layout layout, DnnlType type = DnnlType::f32);
// Leaves the layout to oneDNN.
Description describe_any(const Shape& shape, DnnlType type = DnnlType::f32);
// The layout that oneDNN chose, if Ridge has a name for it.
std::optional<Layout> layout_of(const Description& description, const Shape& shape, DnnlType type);

// With the groups as a first axis, where there are several.
Shape grouped_weight_shape(const Conv& conv, const Shape& input);

// Whether an epilogue is a basic one and then GELU, after a Conv or a Gemm.
bool ends_with_gelu(const Problem& problem);

// Attributes with such an epilogue, or a basic one, as post-ops. The residual is a sum into the output.
dnnl::primitive_attr make_attributes(const Epilogue& epilogue);

// Throws Unsupported for an activation that oneDNN lacks.
Eltwise as_eltwise(const Activation& activation);

// Whether oneDNN generated code for this very problem, and did not fall back on something general.
bool is_specialised(const dnnl::primitive_desc_base& descriptor);

// Whether it is built on the batch-reduce GEMM, which oneDNN prefers wherever it has one.
bool is_brgemm(const dnnl::primitive_desc_base& descriptor);

// The variant of a convolution that passes over such implementations, for the older generated code in channels-last.
inline constexpr const char* kJit = "jit";

// Along the rows of a matrix. Throws Unsupported where oneDNN has only its reference code.
dnnl::softmax_forward::primitive_desc describe_softmax(const Shape& matrix, DnnlType type);

// Runs a primitive and waits for it. This goes through the C API, since the C++ call allocates.
void execute(const dnnl::primitive& primitive, dnnl::stream& stream, const std::vector<dnnl_exec_arg_t>& arguments);

// Runs one primitive on the plan's buffers.
class PrimitiveKernel : public Kernel {
 public:
  struct Argument {
    int id;
    Description description;
  };

  // `sources` match the problem's inputs, without any residual.
  PrimitiveKernel(const Request& request, const dnnl::primitive_desc_base& descriptor, std::vector<Argument> sources,
                  KernelTraits traits);

  // Keeps a copy of a constant, reordered from the `plain` layout to the one that the primitive wants.
  void hold(int id, const Constant& constant, const Description& plain, const Description& wanted);
  void hold(int id, const void* values, const Description& plain, const Description& wanted);

  void run() override;

 private:
  void on_bind() override;
  void add_argument(int id, const Description& description, void* data);

  Index threads_;
  bool residual_;
  dnnl::stream stream_;
  dnnl::primitive primitive_;
  std::vector<Argument> sources_;
  Description output_;
  Description scratchpad_;
  std::vector<AlignedMemory> constants_;
  std::vector<dnnl::memory> memories_;
  std::vector<dnnl_exec_arg_t> arguments_;
};

// Sets how many OpenMP threads the calling thread's primitives get, and flushes denormals on each of them.
void use_threads(Index count);
// The same for a run: it costs nothing if they are set already.
void keep_threads(Index count);
std::unique_ptr<ThreadPool> make_openmp_pool(Index threads);

}  // namespace ridge::onednn
