// The operators that only move values, each written as strides for copy_plane.
#include "kernels/provider.h"
#include "kernels/simd/copy.h"
#include "kernels/simd/kernels.h"

namespace ridge::simd {
namespace {

// A tensor in memory.
struct View {
  float* data;
  Shape strides;
};

LoopNest copy(const Shape& shape, const View& from, const View& to) {
  return LoopNest(make_loops(shape, to.strides, from.strides), to.data, from.data).with_adjacent_reads();
}

// `describe(problem, inputs, output)` gives the copies.
template <class Describe>
KernelPtr make_copies(const Request& request, Layout from, Layout to, Describe describe) {
  KernelTraits traits = strided_traits("copy", request.problem, from);
  traits.output = to;
  return make_nest_kernel(traits, request.threads, copy_plane, [=, problem = request.problem](const Binding& buffers) {
    const auto view = [](const Shape& shape, Layout layout, const Buffer& buffer) {
      return View{buffer.floats(), layout_strides(shape, layout, buffer.pixel_stride)};
    };
    std::vector<View> inputs;
    for (std::size_t i = 0; i < buffers.inputs.size(); ++i) {
      inputs.push_back(view(problem.inputs[i], from, buffers.inputs[i]));
    }
    return describe(problem, inputs, view(problem.output, to, buffers.output));
  });
}

template <class Describe>
KernelPtr make_copies(const Request& request, Describe describe) {
  return make_copies(request, convenient_layout(request), convenient_layout(request), describe);
}

using Views = std::vector<View>;

}  // namespace

KernelPtr prepare(const Shuffle& shuffle, const Request& request) {
  return make_copies(request, [shuffle](const Problem& problem, const Views& inputs, View output) {
    const Index group_size = problem.output[1] / shuffle.groups;
    Shape shape = problem.output;  // the channel axis becomes the group, and a new last axis the place in it
    shape[1] = shuffle.groups;
    shape.push_back(group_size);
    View input = inputs[0];
    input.strides.push_back(input.strides[1]);
    input.strides[1] *= group_size;
    output.strides.push_back(output.strides[1] * shuffle.groups);
    return std::vector{copy(shape, input, output)};
  });
}

KernelPtr prepare(const Concat& concat, const Request& request) {
  return make_copies(request, [concat](const Problem& problem, const Views& inputs, View output) {
    std::vector<LoopNest> copies;
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      copies.push_back(copy(problem.inputs[i], inputs[i], output));
      output.data += problem.inputs[i][concat.axis] * output.strides[concat.axis];
    }
    return copies;
  });
}

KernelPtr prepare(const Slice& slice, const Request& request) {
  return make_copies(request, [slice](const Problem& problem, const Views& inputs, const View& output) {
    View input = inputs[0];
    input.data += slice.begin * input.strides[slice.axis];
    input.strides[slice.axis] *= slice.step;
    return std::vector{copy(problem.output, input, output)};
  });
}

KernelPtr prepare(const Pad& pad, const Request& request) {
  const auto filler = std::make_shared<float>(pad.value);
  return make_copies(request, [pad, filler](const Problem& problem, const Views& inputs, View output) {
    const Shape& shape = problem.inputs[0];
    const LoopNest fill = copy(problem.output, {filler.get(), Shape(shape.size())}, output);
    for (std::size_t axis = 0; axis < shape.size(); ++axis) output.data += pad.before[axis] * output.strides[axis];
    return std::vector{fill, copy(shape, inputs[0], output)};
  });
}

KernelPtr prepare(const Transpose& transpose, const Request& request) {
  return make_copies(request, convenient_layout(request), Layout::planar,
                     [transpose](const Problem& problem, const Views& inputs, const View& output) {
                       View input{inputs[0].data};
                       for (const Index axis : transpose.order) input.strides.push_back(inputs[0].strides[axis]);
                       return std::vector{copy(problem.output, input, output)};
                     });
}

KernelPtr prepare(const Convert& change, const Request& request) {
  if (channel_block(change.from) > 1 || channel_block(change.to) > 1) decline_operator(request.problem);
  return make_copies(request, change.from, change.to,
                     [](const Problem& problem, const Views& inputs, const View& output) {
                       return std::vector{copy(problem.output, inputs[0], output)};
                     });
}

}  // namespace ridge::simd
