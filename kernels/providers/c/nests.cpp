// Element-wise operators and copies, as loop nests.
#include <array>

#include "kernels/core/integer.h"
#include "kernels/core/loops.h"
#include "kernels/providers/c/kernels.h"
#include "kernels/providers/reference/arithmetic.h"

namespace ridge::c {
namespace {

// The routines' names, indexed by each operator's Kind.
constexpr std::array kActivations = {"clamp_f32",   "clamp_f32", "leaky_f32", "hard_sigmoid_f32", "hard_swish_f32",
                                     "sigmoid_f32", "swish_f32", "tanh_f32",  "exp_f32"};
constexpr std::array kUnaries = {"abs_f32",  "sqrt_f32",      "reciprocal_f32", "power_f32",    "log_f32",  "erf_f32",
                                 "gelu_f32", "gelu_tanh_f32", "elu_f32",        "softplus_f32", "mish_f32", "floor_f32",
                                 "ceil_f32", "round_f32",     "sign_f32",       "sin_f32",      "cos_f32"};
constexpr std::array kBinaries = {"add_f32", "subtract_f32", "multiply_f32", "divide_f32",
                                  "max_f32", "min_f32",      "prelu_f32"};

Argument nest_of(const std::vector<Loop>& loops) {
  std::vector<StructValue> records;
  const auto add = [&](const Loop& loop) {
    records.push_back(StructValue()
                          .set("count", loop.count)
                          .set("target", loop.target)
                          .set("first", loop.first)
                          .set("second", loop.second));
  };
  add(loops.back());
  for (auto loop = loops.rbegin() + 1; loop != loops.rend() && loop->count > 1; ++loop) add(*loop);
  add({0, 0, 0, 0});
  return make_data("loops", "loop", std::move(records));
}

// Each such routine takes the loops, the output, the inputs, then `last`.
Call elementwise_call(const char* routine, const Problem& problem, Layout layout, const Binding& buffers,
                      const Argument& last) {
  Call call(routine, {nest_of(elementwise_loops(problem, layout, buffers)), buffers.output.data});
  for (const Buffer& input : buffers.inputs) call.arguments.emplace_back(input.data);
  call.arguments.push_back(last);
  return call;
}

KernelPtr make_elementwise_kernel(const KernelTraits& traits, const Problem& problem, const char* routine,
                                  const Argument& last) {
  return make_calling_kernel(traits, [=](const Binding& buffers) {
    return with_activation({elementwise_call(routine, problem, traits.output, buffers, last)}, problem, traits.output,
                           buffers.output);
  });
}

Argument coefficients_of(float a, float b) {
  return make_data("coefficients", "coefficients", {StructValue().set_real("a", a).set_real("b", b)});
}

// The function's result for each byte.
Argument table_of(const Encoding& from, const Encoding& to, const std::function<double(double)>& function) {
  std::vector<std::int8_t> results;
  for (int value = INT8_MIN; value <= INT8_MAX; ++value) {
    const auto byte = static_cast<std::int8_t>(value);
    results.push_back(static_cast<std::int8_t>(to.step_of(static_cast<float>(function(from.decode(&byte, 0))))));
  }
  return make_data("table", results);
}

Call call_of(const Move& move, const Problem& problem, const Binding& buffers) {
  const Encoding to = problem.output_encoding();
  const bool real = to.type == DataType::f32;
  Call call(real ? "copy_f32" : "copy_int8",
            {nest_of(move.loops), buffers.output.as<std::byte>() + move.target_offset * to.bytes()});
  if (!move.input) {
    call.arguments.push_back(real
                                 ? make_data("filler", std::vector{move.filler})
                                 : make_data("filler", std::vector{static_cast<std::int8_t>(to.step_of(move.filler))}));
    return call;
  }
  call.arguments.emplace_back(buffers.inputs[*move.input].as<std::byte>() + move.source_offset * to.bytes());
  if (const Encoding from = problem.input_encoding(*move.input); from != to) {
    call.routine = &find_routine("lookup_int8");
    call.arguments.push_back(table_of(from, to, std::identity()));
  }
  return call;
}

}  // namespace

Calls with_activation(Calls calls, const Problem& problem, Layout layout, const Buffer& output) {
  const Activation& activation = problem.basic_epilogue().activation;
  if (activation.kind <= Activation::clamp) return calls;
  calls.push_back(elementwise_call(kActivations.at(activation.kind), make_problem(activation, {problem.output}), layout,
                                   {{output}, output}, coefficients_of(activation.a, activation.b)));
  return calls;
}

KernelPtr prepare(const Activation& activation, const Request& request) {
  const Argument coefficients = activation.kind == Activation::none
                                    ? coefficients_of(-Activation::kUnbounded, Activation::kUnbounded)
                                    : coefficients_of(activation.a, activation.b);
  return make_elementwise_kernel(elementwise_traits(request), request.problem, kActivations.at(activation.kind),
                                 coefficients);
}

KernelPtr prepare(const Unary& unary, const Request& request) {
  return make_elementwise_kernel(elementwise_traits(request), request.problem, kUnaries.at(unary.kind),
                                 coefficients_of(unary.a, 0));
}

KernelPtr prepare(const Binary& binary, const Request& request) {
  const Problem& problem = request.problem;
  if (problem.precision == Precision::f32) {
    return make_elementwise_kernel(elementwise_traits(request), problem, kBinaries.at(binary.kind),
                                   make_data("limits", "bounds", {bounds_of(problem.basic_epilogue().activation)}));
  }
  const Requantization rule(problem, {});
  const StructValue addition = StructValue()
                                   .set_real("first_multiplier", rule.multipliers[0])
                                   .set_real("second_multiplier", rule.multipliers[1])
                                   .set_real("offset", rule.offsets[0])
                                   .set("limits", bounds_of(rule.low, rule.high));
  return make_elementwise_kernel(elementwise_traits(request), problem, "add_int8",
                                 make_data("scales", "addition", {addition}));
}

KernelPtr prepare_lookup(const Request& request) {
  const Problem& problem = request.problem;
  const Argument table = table_of(problem.input_encoding(0), problem.output_encoding(), [&](double x) {
    const auto* unary = std::get_if<Unary>(&problem.op);
    return unary != nullptr ? reference::apply(*unary, x) : reference::activate(std::get<Activation>(problem.op), x);
  });
  return make_elementwise_kernel(elementwise_traits(request), problem, "lookup_int8", table);
}

KernelPtr prepare_reencoding(const Request& request) {
  const Problem& problem = request.problem;
  const bool quantizes = problem.output_encoding().is_quantized();
  const Encoding bytes = quantizes ? problem.output_encoding() : problem.input_encoding(0);
  const StructValue limits =
      bounds_of(static_cast<float>(bytes.lowest - bytes.zero), static_cast<float>(bytes.highest - bytes.zero));
  const StructValue stored = StructValue().set_real("scale", bytes.scale).set("zero", bytes.zero).set("limits", limits);
  return make_elementwise_kernel(Movement(request).traits(), problem, quantizes ? "quantize" : "dequantize",
                                 make_data("encoding", "encoding", {stored}));
}

KernelPtr prepare_movement(const Request& request) {
  const Movement movement(request);
  return make_calling_kernel(movement.traits(), [movement](const Binding& buffers) {
    Calls calls;
    for (const Move& move : movement.moves(buffers)) calls.push_back(call_of(move, movement.problem(), buffers));
    return calls;
  });
}

}  // namespace ridge::c
