#include "bench/validation/language_check.h"

#include <algorithm>
#include <cfloat>
#include <cmath>
#include <numeric>

#include "bench/validation/reference_cache.h"
#include "graphs/execution/lowering.h"
#include "graphs/ir/inspection.h"
#include "graphs/ir/rewriting.h"
#include "graphs/passes/decompose.h"
#include "kernels/providers/registry.h"
#include "kernels/validation/tolerance.h"
#include "models/language/decoder_graph.h"
#include "support/error.h"
#include "support/numeric/distance.h"
#include "support/system/machine.h"

namespace ridge {
namespace {

constexpr Index kMostTokensInRun = 512;
constexpr double kTimesRounding = 2.5;  // how much further than reference's own rounding an engine may be
constexpr double kLoosestLimit = 0.5;

// As an engine may round it for weights of this type: to 8 bits in blocks as long as theirs, or else to that type.
ValueId rounded_for(Builder& builder, ValueId x, DataType weights) {
  if (!has_blocks(weights)) return builder.cast(x, weights);
  const ValueId blocks = builder.reshape(x, {-1, traits_of(weights).block_length});
  const ValueId largest = builder.add(Reduce{Reduce::max, {1, 2}}, {builder.add(Unary{Unary::abs}, {blocks})});
  const ValueId step =
      builder.with_scalar(Binary::max, builder.with_scalar(Binary::divide, largest, INT8_MAX), FLT_MIN);
  const ValueId steps = builder.add(Unary{Unary::round}, {builder.binary(Binary::divide, blocks, step)});
  return builder.reshape(builder.binary(Binary::multiply, steps, step), builder.shape(x));
}

Graph with_rounded_products(Graph graph) {
  graph = decompose_nodes(std::move(graph), [](const Graph& /*whole*/, const Node& node) {
    return operator_of<Projection>(&node) != nullptr;
  });
  return rewrite(std::move(graph),
                 [](Builder& builder, const Node& node, std::vector<ValueId> inputs) -> std::optional<ValueId> {
                   if (operator_of<Gemm>(&node) == nullptr) return std::nullopt;
                   inputs[0] = rounded_for(builder, inputs[0], builder.graph().weights(node).stored_type());
                   return builder.add(node.op, inputs);
                 });
}

// A softmax ignores what all the logits share.
std::vector<float> centred(std::span<const float> logits) {
  const double mean = std::accumulate(logits.begin(), logits.end(), 0.0) / static_cast<double>(logits.size());
  std::vector<float> others(logits.begin(), logits.end());
  for (float& logit : others) logit -= static_cast<float>(mean);
  return others;
}

double norm_of(const std::vector<float>& values) {
  return std::sqrt(std::inner_product(values.begin(), values.end(), values.begin(), 0.0));
}

std::vector<std::int64_t> seeded_tokens(Index vocabulary, Index count) {
  std::vector<std::int64_t> tokens;
  for (const double value : seeded_tensor({count}, 1).values) {
    tokens.push_back(std::min(static_cast<Index>((value + 1) / 2 * static_cast<double>(vocabulary)), vocabulary - 1));
  }
  return tokens;
}

Graph checked_graph(const LanguageModel& model, const Provider& provider) {
  return with_decoder_graph(model, {.sizes = sizes_for({kCheckedPrompt}, provider)}).graph;
}

Tensor logits_on(const Provider& provider, const Graph& graph, const std::vector<Tensor>& tokens) {
  Executor executor(lower(graph, provider, machine().usable_cpus()));
  return decode_checked_tokens(executor, tokens[0], tokens[1]);
}

Tensor as_sequence(std::span<const std::int64_t> tokens) {
  return Tensor::of_integers({1, std::ssize(tokens)}, DataType::i64, tokens);
}

}  // namespace

std::vector<Tensor> checked_tokens(Index vocabulary) {
  constexpr Index kPhrase = 16;
  std::vector<std::int64_t> tokens = seeded_tokens(vocabulary, kCheckedPrompt + kCheckedSteps);
  for (Index i = kPhrase + 1; i < std::ssize(tokens); ++i) tokens[i] = tokens[i - kPhrase];
  return {as_sequence(std::span(tokens).first(kCheckedPrompt)), as_sequence(std::span(tokens).last(kCheckedSteps))};
}

std::vector<Tensor> passage_inputs(const Passage& passage, Index vocabulary) {
  std::vector<Tensor> inputs = checked_tokens(vocabulary);
  inputs.insert(inputs.begin(), as_sequence(seeded_tokens(vocabulary, passage.end())));
  return inputs;
}

std::vector<std::string> passage_input_names() { return {kTokensInput, "checked_prompt", "checked_steps"}; }

InputSizes sizes_for(const Passage& passage, const Provider& provider) {
  // Other kernels compute every row of the graph, and so would pay for the depth's in each run.
  const Index longest = std::max(passage.step(), provider.has_language_kernels ? passage.depth : 0);
  return {.dims = {{kTokensDim, divide_up(longest, divide_up(longest, kMostTokensInRun))},
                   {kContextDim, std::max(passage.end(), kCheckedPrompt + kCheckedSteps)}}};
}

Tensor decode_checked_tokens(Executor& executor, const Tensor& prompt, const Tensor& steps) {
  Decoder decoder(executor);
  decoder.feed(prompt.integers, 0);
  Tensor logits = executor.outputs()[0];
  for (Index position = std::ssize(prompt.integers); const std::int64_t& token : steps.integers) {
    decoder.feed({&token, 1}, position++);
    std::ranges::copy(executor.outputs()[0].values, std::back_inserter(logits.values));
    ++logits.shape[0];
  }
  return logits;
}

ExpectedLogits reference_logits(const LanguageModel& model) {
  const Provider& reference = find_provider("reference");
  const std::vector<Tensor> inputs = checked_tokens(model.vocabulary);
  const auto logits_of = [&](const Graph& graph) {
    return cached_outputs(graph, &inputs, {Tensor{{1 + kCheckedSteps, model.vocabulary}}},
                          [&] { return std::vector{logits_on(reference, graph, inputs)}; })[0];
  };
  LanguageModel unrounded = model;
  unrounded.precision = Precision::f32;
  ExpectedLogits expected{logits_of(checked_graph(unrounded, reference)), model.precision};
  if (model.precision == Precision::f32) return expected;
  const AccuracyCheck rounding =
      check_logits(logits_of(with_rounded_products(checked_graph(model, reference))), expected);
  expected.limit =
      std::clamp(kTimesRounding * rounding.worst.ratio_to_limit * expected.limit, kHalfTolerance, kLoosestLimit);
  return expected;
}

Tensor simd_logits(const LanguageModel& model) {
  const Provider& simd = find_provider("simd");
  return logits_on(simd, checked_graph(model, simd), checked_tokens(model.vocabulary));
}

AccuracyCheck check_logits(const Tensor& actual, const ExpectedLogits& reference) {
  const Tensor& expected = reference.logits;
  const Precision precision = reference.precision;
  if (actual.values.size() != expected.values.size())
    return {precision, HUGE_VAL, -1, {HUGE_VAL, "the logits have another shape"}};
  if (!is_finite(actual) || !is_finite(expected)) return {precision, HUGE_VAL, -1, {HUGE_VAL, "a logit is not finite"}};
  AccuracyCheck check{.precision = precision, .limit = reference.limit};
  const Index vocabulary = expected.shape.back();
  for (Index row = 0; row * vocabulary < std::ssize(expected.values); ++row) {
    const auto own = [&](const Tensor& logits) {
      return std::span(logits.values).subspan(row * vocabulary, vocabulary);
    };
    const auto consider = [&](const char* measure, double error) {
      check.worst.consider(error / reference.limit, [&] {
        return fmt::format("{} {} is {:.3g}, and the limit {:.2g}",
                           row == 0 ? "after a prompt" : fmt::format("at step {} of generation", row), measure, error,
                           reference.limit);
      });
    };
    const double largest = relative_error(own(actual), own(expected));
    consider("the error", largest);
    const std::vector<float> wanted = centred(own(expected));
    std::vector<float> differences = centred(own(actual));
    check.error = std::max(check.error, largest);
    check.cosine = std::min(check.cosine, distance_between(differences, wanted).cosine);
    std::ranges::transform(differences, wanted, differences.begin(), std::minus());
    if (norm_of(differences) > 0)
      consider("the logits' distance, over their spread,", norm_of(differences) / norm_of(wanted));
  }
  return check;
}

}  // namespace ridge
