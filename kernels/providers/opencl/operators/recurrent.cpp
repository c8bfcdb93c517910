// A recurrent layer as two launches: a GEMM for the inputs of all the steps, and then the steps.
#include <span>
#include <vector>

#include "kernels/providers/opencl/arguments.h"
#include "kernels/providers/opencl/kernels.h"
#include "support/error.h"
#include "support/system/memory.h"

namespace ridge::opencl {
namespace {

enum RecurrentInput { kSequence, kInputWeights, kStateWeights, kBiases, kFirstState, kPeepholes };

const Constant& constant_input(const Request& request, RecurrentInput input) {
  const auto found = request.parameters.constant_inputs.find(input);
  if (found == request.parameters.constant_inputs.end()) fail<Unsupported>("its weights are not constant");
  return found->second;
}

// As [panels, 1 + hidden, gates, panel], with the bias first.
std::vector<float> pack_state_weights(const Constant& weights, std::span<const float> bias, Index panel) {
  const Index hidden = weights.shape()[1];
  const Index gates = weights.shape()[0] / hidden;
  std::vector<float> packed(round_up(hidden, panel) * (1 + hidden) * gates);
  std::vector<float> row(1 + hidden);
  for (Index gate = 0; gate < gates; ++gate) {
    for (Index unit = 0; unit < hidden; ++unit) {
      row[0] = bias[gate * hidden + unit];
      weights.read((gate * hidden + unit) * hidden, std::span(row).subspan(1));
      const Index first = (unit / panel * (1 + hidden) * gates + gate) * panel + unit % panel;
      for (Index k = 0; k <= hidden; ++k) packed[first + k * gates * panel] = row[k];
    }
  }
  return packed;
}

}  // namespace

KernelPtr prepare(const Recurrent& recurrent, const Request& request, const KernelVariant& variant) {
  const Problem& problem = request.problem;
  const Constant& input_weights = constant_input(request, kInputWeights);
  const Constant& state_weights = constant_input(request, kStateWeights);
  const std::vector<float> biases = constant_input(request, kBiases).values();
  const Index batch = problem.output[1];
  const Index hidden = problem.output[2];
  const Index columns = recurrent.gates() * hidden;

  // One work-group does all the work of a step, so on a GPU it is as large as the state can fill.
  Index group = variant.most_items;
  while (group > variant.group() && group / 2 >= hidden) group /= 2;
  const Index width = variant.gpu ? 1 : variant.stream_width();
  const bool resets_after = recurrent.kind == Recurrent::gru && recurrent.resets_after_product;
  Session& session = session_of(request);
  const Format f32;
  Program& program = session.programs().get(
      with_tensors({"recurrent", group, width, {{"GATES", recurrent.gates()}, {"RESETS_AFTER", resets_after ? 1 : 0}}},
                   {{"output", f32}, {"scratch", f32}, {"first_state", f32}, {"peepholes", f32}}));
  const std::vector<float> packed = pack_state_weights(state_weights, std::span(biases).last(columns), group * width);
  const auto weights = session.make_constant(std::as_bytes(std::span(packed)));

  const Problem projection = make_problem(Gemm{columns}, {problem.inputs[kSequence]});
  const Parameters parameters{input_weights, Constant(Tensor{{columns}, {biases.begin(), biases.begin() + columns}})};
  const KernelPlan gemm =
      plan_gemm({projection, parameters, request.threads, {Layout::channels_first}, request.device}, variant);

  const Index projected_floats = element_count(projection.output);
  KernelTraits traits = uniform_traits(variant.name() + " recurrent", problem, Layout::channels_first);
  traits.packed = {kInputWeights, kStateWeights, kBiases};
  const Index own_bytes = round_up((projected_floats + 2 * batch * hidden) * kFloatBytes, kCacheLine);
  traits.scratch_bytes = own_bytes + gemm.traits.scratch_bytes;
  const RecurrentParams params{.has_peepholes = problem.inputs.size() > kPeepholes ? 1 : 0,
                               .carried = projected_floats,
                               .steps = problem.inputs[kSequence][0],
                               .batch = batch,
                               .hidden = hidden,
                               .reverse = recurrent.reverse ? 1 : 0,
                               .couples_gates = recurrent.couples_gates ? 1 : 0,
                               .clip = recurrent.clip,
                               .gate = post_ops_of({false, recurrent.activations[0]}),
                               .candidate = post_ops_of({false, recurrent.activations[1]}),
                               .cell = post_ops_of({false, recurrent.activations[2]})};
  return make_queued_kernel(request, traits, [=, &session, &program](const Binding& buffers) {
    Launches launches =
        gemm.lay_out({{buffers.inputs[kSequence]}, buffers.scratch, advanced(buffers.scratch, own_bytes)});
    launches.emplace_back(session, program, batch * group, f32.at(buffers.output), f32.at(buffers.scratch), *weights,
                          f32.at(buffers.inputs[kFirstState]), f32.at(buffers.inputs.back()), params);
    return launches;
  });
}

}  // namespace ridge::opencl
