// Element-wise operators on any type: casts, comparisons, Where, and exact arithmetic.
#include <array>
#include <utility>

#include "kernels/core/loops.h"
#include "kernels/providers/opencl/arguments.h"
#include "kernels/providers/opencl/kernels.h"
#include "kernels/providers/opencl/operators/nests.h"

namespace ridge::opencl {
namespace {

// On a CPU the compiler vectorises the loop over a patch.
ProgramSpec typed_program(const char* name, const KernelVariant& variant, ProgramTypes types) {
  return {.name = name,
          .group = variant.group(),
          .width = variant.gpu ? variant.stream_width() : 1,
          .types = std::move(types)};
}

// The loops over a problem's output and its first two inputs. A single input counts as both.
Patches patches_of(const Problem& problem, Layout layout, const Binding& buffers, const KernelVariant& variant) {
  const auto start = [&](std::size_t input) {
    return offset_of(buffers.inputs[input], problem.input_encoding(input).type);
  };
  return {
      elementwise_loops(problem, layout, buffers),
      {offset_of(buffers.output, problem.output_encoding().type), start(0), start(problem.inputs.size() > 1 ? 1 : 0)},
      variant};
}

// The kernel takes its output, two inputs of one type, the nest, and what to do with them.
KernelPtr make_pairwise(const Request& request, const KernelVariant& variant, const char* name, Int operation) {
  const Problem& problem = request.problem;
  Session& session = session_of(request);
  Program& program =
      session.programs().get(typed_program(name, variant, {{"ELEMENT", problem.input_encoding(0).type}}));
  KernelTraits traits = elementwise_traits(request);
  // Without a second input, every work-item reads the first element in its place.
  if (!problem.has_one_encoding() || problem.inputs.size() == 1) traits.in_place.reset();
  return make_queued_kernel(request, traits, [=, &session, &program](const Binding& buffers) {
    const Patches patches = patches_of(problem, traits.output, buffers, variant);
    return one_launch(session, program, patches.tasks, buffers.output, buffers.inputs.front(), buffers.inputs.back(),
                      patches.nest, operation);
  });
}

}  // namespace

KernelPtr prepare(const Cast& cast, const Request& request, const KernelVariant& variant) {
  const Problem& problem = request.problem;
  const DataType source = problem.input_encoding(0).type;
  ProgramSpec spec = typed_program("cast", variant, {{"SOURCE", source}, {"TARGET", problem.output_encoding().type}});
  if (cast.to == DataType::f16 || cast.to == DataType::bf16)
    spec = with_tensors(spec, {{"rounded", Format(Encoding{cast.to})}});
  if (is_integral(cast.to) && cast.to != DataType::boolean && !is_integral(source)) spec.types["WHOLE"] = DataType::i64;
  Session& session = session_of(request);
  Program& program = session.programs().get(spec);
  const KernelTraits traits = strided_traits("elementwise", problem, convenient_layout(request));
  return make_queued_kernel(request, traits, [=, &session, &program](const Binding& buffers) {
    const Patches patches = patches_of(problem, traits.output, buffers, variant);
    return one_launch(session, program, patches.tasks, buffers.output, buffers.inputs[0], patches.nest);
  });
}

KernelPtr prepare(const Compare& compare, const Request& request, const KernelVariant& variant) {
  constexpr std::array<Index, 6> kRelations = {
      kEqual, kLess + kGreater + kUnordered, kLess, kLess + kEqual, kGreater, kGreater + kEqual};
  return make_pairwise(request, variant, "compare", kRelations.at(compare.kind));
}

KernelPtr prepare(const Modulo& modulo, const Request& request, const KernelVariant& variant) {
  return make_pairwise(request, variant, "arithmetic", modulo.truncated ? kTruncated : kFloored);
}

KernelPtr prepare_integral(const Binary& binary, const Request& request, const KernelVariant& variant) {
  if (!request.problem.epilogue.empty()) decline_operator(request.problem);
  return make_pairwise(request, variant, "arithmetic", binary.kind);
}

KernelPtr prepare_integral(const Unary& unary, const Request& request, const KernelVariant& variant) {
  return make_pairwise(request, variant, "arithmetic", unary.kind == Unary::abs ? kMagnitude : kSignum);
}

// A nest has two sources. So the last input is copied, and the second is then laid over it.
KernelPtr prepare(const Where& /*where*/, const Request& request, const KernelVariant& variant) {
  const Problem& problem = request.problem;
  const DataType type = problem.output_encoding().type;
  Session& session = session_of(request);
  const Copier copier(session, variant, {type}, {type});
  Program& program = session.programs().get(typed_program("overlay", variant, {{"BITS", bits_of(type)}}));
  const KernelTraits traits = strided_traits("elementwise", problem, convenient_layout(request));
  return make_queued_kernel(request, traits, [=, &session, &program](const Binding& buffers) {
    const Problem spread{.inputs = {problem.inputs[2]}, .output = problem.output};
    const Move move{.input = 2,
                    .loops = elementwise_loops(spread, traits.output, {{buffers.inputs[2]}, buffers.output})};
    const Patches patches = patches_of(problem, traits.output, buffers, variant);
    Launches launches;
    launches.push_back(copier.launch(move, buffers.inputs[2], buffers.output));
    launches.emplace_back(session, program, patches.tasks, buffers.output, buffers.inputs[0], buffers.inputs[1],
                          patches.nest);
    return launches;
  });
}

}  // namespace ridge::opencl
