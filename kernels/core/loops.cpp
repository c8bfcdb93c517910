#include "kernels/core/loops.h"

#include <algorithm>

#include "kernels/core/provider.h"

namespace ridge {
namespace {

bool continues(const Loop& outer, const Loop& inner) {
  return outer.target == inner.target * inner.count && outer.first == inner.first * inner.count &&
         outer.second == inner.second * inner.count;
}

// The strides of a problem's tensors.
struct Strides {
  std::vector<Shape> inputs;
  Shape output;
};

using Moves = std::vector<Move>;

Moves moves_of(const DepthToSpace& spread, const Problem& problem, Strides strides) {
  Shape shape = problem.inputs[0];  // two new last axes are the place in the block
  shape[1] = problem.output[1];
  Shape& input = strides.inputs[0];
  for (const int axis : {0, 1}) {
    shape.push_back(spread.block[axis]);
    input.push_back(input[1] * shape[1] * (axis == 0 ? spread.block[1] : 1));
    strides.output.push_back(strides.output[2 + axis]);
    strides.output[2 + axis] *= spread.block[axis];
  }
  return {{.input = 0, .loops = make_loops(shape, strides.output, input)}};
}

Moves moves_of(const Shuffle& shuffle, const Problem& problem, Strides strides) {
  const Index group_size = problem.output[1] / shuffle.groups;
  Shape shape = problem.output;  // the channel axis becomes the group, and a new last axis the place in it
  shape[1] = shuffle.groups;
  shape.push_back(group_size);
  Shape& input = strides.inputs[0];
  input.push_back(input[1]);
  input[1] *= group_size;
  strides.output.push_back(strides.output[1] * shuffle.groups);
  return {{.input = 0, .loops = make_loops(shape, strides.output, input)}};
}

Moves moves_of(const Concat& concat, const Problem& problem, const Strides& strides) {
  Moves moves;
  Index offset = 0;
  for (std::size_t i = 0; i < problem.inputs.size(); ++i) {
    moves.push_back({i, 0, offset, make_loops(problem.inputs[i], strides.output, strides.inputs[i])});
    offset += problem.inputs[i][concat.axis] * strides.output[concat.axis];
  }
  return moves;
}

Moves moves_of(const Slice& slice, const Problem& problem, Strides strides) {
  Shape& input = strides.inputs[0];
  const Index offset = slice.begin * input[slice.axis];
  input[slice.axis] *= slice.step;
  return {{0, offset, 0, make_loops(problem.output, strides.output, input)}};
}

Moves moves_of(const std::vector<Slice>& runs, Problem problem, const Strides& strides) {
  Moves moves;
  Index position = 0;
  for (const Slice& run : runs) {
    problem.output[run.axis] = run.count;
    moves.push_back(moves_of(run, problem, strides)[0]);
    moves.back().target_offset = position * strides.output[run.axis];
    position += run.count;
  }
  return moves;
}

Moves moves_of(const Pad& pad, const Problem& problem, const Strides& strides) {
  const Shape& shape = problem.inputs[0];
  Index offset = 0;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) offset += pad.before[axis] * strides.output[axis];
  return {{.loops = make_loops(problem.output, strides.output, Shape(shape.size())), .filler = pad.value},
          {0, 0, offset, make_loops(shape, strides.output, strides.inputs[0])}};
}

Moves moves_of(const Transpose& transpose, const Problem& problem, const Strides& strides) {
  Shape input;
  for (const Index axis : transpose.order) input.push_back(strides.inputs[0][axis]);
  return {{.input = 0, .loops = make_loops(problem.output, strides.output, input)}};
}

Moves moves_of(const Convert& /*change*/, const Problem& problem, const Strides& strides) {
  return {{.input = 0, .loops = make_loops(problem.output, strides.output, strides.inputs[0])}};
}

template <class Other>
Moves moves_of(const Other& /*op*/, const Problem& problem, const Strides& /*strides*/) {
  decline_operator(problem);
}

}  // namespace

std::vector<Loop> make_loops(const Shape& shape, const Shape& target, const Shape& first, const Shape& second) {
  std::vector<Loop> axes;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] > 1) axes.push_back({shape[axis], target[axis], first[axis], second.empty() ? 0 : second[axis]});
  }
  std::ranges::sort(axes, std::greater(), &Loop::target);
  std::vector<Loop> loops;
  for (Loop loop : axes) {
    if (!loops.empty() && continues(loops.back(), loop)) {
      loop.count *= loops.back().count;
      loops.pop_back();
    }
    loops.push_back(loop);
  }
  while (loops.size() < 2) loops.insert(loops.begin(), Loop{});
  return loops;
}

std::vector<Loop> elementwise_loops(const Problem& problem, Layout layout, const Binding& buffers) {
  const auto broadcast_strides = [&](std::size_t input) {
    if (input >= problem.inputs.size()) return Shape();
    const Shape& shape = problem.inputs[input];
    Shape strides = layout_strides(shape, layout, buffers.inputs[input].pixel_stride);
    for (std::size_t axis = 0; axis < shape.size(); ++axis) strides[axis] *= shape[axis] > 1 ? 1 : 0;
    return strides;
  };
  const Shape target = layout_strides(problem.output, layout, buffers.output.pixel_stride);
  return make_loops(problem.output, target, broadcast_strides(0), broadcast_strides(1));
}

KernelTraits elementwise_traits(const Request& request) {
  KernelTraits traits = strided_traits("elementwise", request.problem, convenient_layout(request));
  if (request.problem.inputs[0] == request.problem.output) traits.in_place = 0;
  return traits;
}

Movement::Movement(const Request& request) : problem_(request.problem) {
  const auto* gather = std::get_if<Gather>(&problem_.op);
  traits_ = strided_traits("copy", problem_, convenient_layout(request));
  if (std::holds_alternative<Transpose>(problem_.op)) traits_.output = Layout::channels_first;
  if (const auto* change = std::get_if<Convert>(&problem_.op)) {
    if (channel_block(change->from) > 1 || channel_block(change->to) > 1) decline_operator(problem_);
    traits_.inputs = {change->from};
    traits_.output = change->to;
  }
  if (gather == nullptr) return;
  const auto indices = request.parameters.constant_inputs.find(Gather::kIndexInput);
  if (indices == request.parameters.constant_inputs.end()) decline_operator(problem_);
  runs_ = gather->runs(indices->second.integers(), problem_.inputs[0]);
  traits_.inputs[Gather::kIndexInput] = Layout::channels_first;
  traits_.packed = {Gather::kIndexInput};
}

std::vector<Move> Movement::moves(const Binding& buffers) const {
  Strides strides{.output = layout_strides(problem_.output, traits_.output, buffers.output.pixel_stride)};
  for (std::size_t i = 0; i < problem_.inputs.size(); ++i) {
    strides.inputs.push_back(layout_strides(problem_.inputs[i], traits_.inputs[i], buffers.inputs[i].pixel_stride));
  }
  if (!runs_.empty()) return moves_of(runs_, problem_, strides);
  return std::visit([&](const auto& op) { return moves_of(op, problem_, strides); }, problem_.op);
}

}  // namespace ridge
