#pragma once

#include <oneapi/dnnl/dnnl.hpp>
#include <optional>
#include <vector>

#include "kernels/core/kernel.h"
#include "support/error.h"
#include "support/system/memory.h"

// The bridge between Ridge's kernels and oneDNN's primitives.
namespace ridge::onednn {

using Description = dnnl::memory::desc;
using DnnlType = dnnl::memory::data_type;

inline constexpr auto kInference = dnnl::prop_kind::forward_inference;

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

const dnnl::engine& cpu_engine();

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

struct Eltwise {
  dnnl::algorithm algorithm;
  float alpha = 0;
  float beta = 0;
};

// Throws Unsupported for an activation that oneDNN lacks.
Eltwise as_eltwise(const Activation& activation);

// A primitive descriptor from an operation's arguments, in oneDNN 2 or 3.
template <class Primitive, class... Arguments>
typename Primitive::primitive_desc describe_primitive(const dnnl::primitive_attr& attributes,
                                                      const Arguments&... arguments) {
#if DNNL_VERSION_MAJOR >= 3
  return {cpu_engine(), arguments..., attributes};
#else
  return {typename Primitive::desc(arguments...), attributes, cpu_engine()};
#endif
}

// The same, for the first implementation in oneDNN's list that is not risky.
template <class Primitive, class IsRisky, class... Arguments>
typename Primitive::primitive_desc describe_sound_primitive(const IsRisky& is_risky,
                                                            const dnnl::primitive_attr& attributes,
                                                            const Arguments&... arguments) {
#if DNNL_VERSION_MAJOR >= 3
  auto descriptor = describe_primitive<Primitive>(attributes, arguments...);
#else
  // next_impl() reads the operation again, through a pointer.
  const typename Primitive::desc operation(arguments...);
  typename Primitive::primitive_desc descriptor(operation, attributes, cpu_engine());
#endif
  while (is_risky(descriptor)) {
    if (!descriptor.next_impl()) fail<Unsupported>("oneDNN 2 is unreliable for this problem");
  }
  return descriptor;
}

// Whether this implementation in oneDNN 2.6 gives wrong answers or overruns its buffers. A later one in oneDNN's list
// does not. The faults were seen in int8, and bf16 shares the code for AMX.
bool is_risky_convolution(const Conv& conv, const Shape& input, const dnnl::primitive_desc_base& descriptor);

// Whether oneDNN generated code for this very problem, and did not fall back on something general.
bool is_specialised(const dnnl::primitive_desc_base& descriptor);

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
