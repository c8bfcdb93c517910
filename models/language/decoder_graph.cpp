#include "models/language/decoder_graph.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "graphs/ir/builder.h"
#include "models/core/input_sizes.h"
#include "models/language/weight_types.h"
#include "support/error.h"
#include "support/text.h"

namespace ridge {
namespace {

constexpr Index kUsualTokens = 128;

Constant rotary_angles(const LanguageModel& model, Index context) {
  const Index pairs = model.rotated_features / 2;
  return Constant({context, 2 * pairs},
                  [pairs, frequencies = rotary_frequencies(model)](Index first, std::span<float> values) {
                    for (float& value : values) {
                      const Index position = first / (2 * pairs);
                      const double angle = static_cast<double>(position) * frequencies[first % pairs];
                      value = static_cast<float>(first++ % (2 * pairs) < pairs ? std::cos(angle) : std::sin(angle));
                    }
                  });
}

class DecoderBuilder {
 public:
  DecoderBuilder(const LanguageModel& model, Index context)
      : model_(model), angles_(builder_.constant(rotary_angles(model, context))) {}

  Graph build(const Shape& input, bool has_all_logits) {
    builder_.start_layer("token_embd");
    const ValueId tokens = builder_.reshape(builder_.input(kTokensInput, input, false, DataType::i64), {-1});
    ValueId x = named("token_embd", builder_.add(Embedding(), {tensor(kEmbeddingTensor), tokens}));
    for (Index layer = 0; layer < model_.layers; ++layer) {
      const std::string prefix = layer_tensor(layer, "");
      ValueId attended = attend(prefix, x);
      // The caches have all that later tokens need of the others.
      if (layer + 1 == model_.layers && !has_all_logits) keep_last_token({&x, &attended});
      x = project(prefix + "attn_output", attended, prefix, {.matrices = {"attn_output"}, .residual = x});
      const ValueId hidden = project(prefix + "ffn_gate_up", x, prefix,
                                     {.matrices = {"ffn_gate", "ffn_up"}, .norm = "ffn_norm", .gated = true});
      x = project(prefix + "ffn_down", hidden, prefix, {.matrices = {"ffn_down"}, .residual = x});
    }
    const Part head{.matrices = {model_.tensors.contains(kOutputTensor) ? "output" : "token_embd"},
                    .norm = "output_norm"};
    ValueId logits = project("output", x, "", head);
    if (has_all_logits) {
      builder_.name_tensor(kAllLogitsTensor, logits);
      keep_last_token({&logits});
    }
    builder_.output(kLogitsOutput, logits);
    return builder_.finish();
  }

 private:
  // A Projection, by the names of its tensors.
  struct Part {
    std::vector<std::string> matrices;
    std::string norm;
    bool gated = false;
    std::optional<ValueId> residual;
  };

  // One value for each, so that tied weights count once.
  ValueId tensor(const std::string& name) {
    if (!values_.contains(name)) values_[name] = builder_.constant(model_.tensors.at(name));
    return values_[name];
  }
  ValueId norm_scale(const std::string& name) {
    return builder_.constant(
        model_.tensors.at(name + ".weight").reshaped({1, model_.tensors.at(name + ".weight").size()}));
  }

  ValueId named(const std::string& name, ValueId value) {
    builder_.name_tensor(name, value);
    return value;
  }

  void keep_last_token(std::initializer_list<ValueId*> values) {
    builder_.start_layer("last_token");
    for (ValueId* value : values) *value = builder_.add(LastToken(), {*value});
  }

  ValueId project(const std::string& name, ValueId x, const std::string& prefix, const Part& part) {
    builder_.start_layer(name);
    const auto has_bias = [&](const std::string& matrix) { return model_.tensors.contains(prefix + matrix + ".bias"); };
    const Projection projection{.matrices = std::ssize(part.matrices),
                                .has_biases = std::ranges::any_of(part.matrices, has_bias),
                                .normalizes = !part.norm.empty(),
                                .epsilon = model_.epsilon,
                                .gated = part.gated,
                                .adds_residual = part.residual.has_value()};
    std::vector<ValueId> inputs = {x};
    for (const std::string& matrix : part.matrices) inputs.push_back(tensor(prefix + matrix + ".weight"));
    for (Index i = 0; projection.has_biases && i < projection.matrices; ++i) {
      const Shape columns = {builder_.shape(inputs[Projection::matrix_input(i)])[0]};
      inputs.push_back(has_bias(part.matrices[i]) ? tensor(prefix + part.matrices[i] + ".bias")
                                                  : builder_.constant(Constant::filled(columns, 0)));
    }
    if (projection.normalizes) inputs.push_back(norm_scale(prefix + part.norm));
    if (part.residual) inputs.push_back(*part.residual);
    return named(name, builder_.add(projection, inputs));
  }

  ValueId attend(const std::string& prefix, ValueId x) {
    std::vector<ValueId> inputs = {
        project(prefix + "attn_qkv", x, prefix, {.matrices = {"attn_q", "attn_k", "attn_v"}, .norm = "attn_norm"}),
        angles_};
    builder_.start_layer(prefix + "attn");
    if (model_.normalizes_heads())
      inputs.insert(inputs.end(), {norm_scale(prefix + "attn_q_norm"), norm_scale(prefix + "attn_k_norm")});
    const CachedAttention attention{.heads = model_.heads,
                                    .key_heads = model_.key_heads,
                                    .features = model_.head_features,
                                    .interleaved = model_.interleaves_pairs(),
                                    .normalizes = model_.normalizes_heads(),
                                    .epsilon = model_.epsilon,
                                    .cache = model_.cache_type()};
    return named(prefix + "attn", builder_.add(attention, inputs));
  }

  const LanguageModel& model_;
  Builder builder_;
  ValueId angles_;
  std::map<std::string, ValueId> values_;
};

// [1, tokens], or a plain vector if that is what the user gives.
Shape input_shape(const InputSizes& sizes) {
  Shape shape = {sizes.batch, sizes.dims.contains(kTokensDim) ? sizes.dims.at(kTokensDim) : kUsualTokens};
  if (!sizes.in_order.empty() && !sizes.in_order[0].empty()) shape = sizes.in_order[0];
  if (sizes.named.contains(kTokensInput) && !sizes.named.at(kTokensInput).empty()) shape = sizes.named.at(kTokensInput);
  check_shape(shape);
  if (shape.size() > 2 || element_count(shape) != shape.back()) {
    fail("a language model takes one sequence of tokens, as N or 1xN, and not {}", shape_text(shape));
  }
  return shape;
}

}  // namespace

Model with_decoder_graph(LanguageModel language, const ModelOptions& options) {
  check_tensors(language);
  const Shape input = input_shape(options.sizes);
  const auto given = options.sizes.dims.find(kContextDim);
  const Index context = given != options.sizes.dims.end() ? given->second : input.back();
  if (context < input.back()) fail("{} tokens do not fit in a context of {}", input.back(), context);
  if (context > kLongestContext) fail("a context of {} passes the limit of {}", context, kLongestContext);
  if (language.window > 0 && context > language.window) {
    fail("a context of {} is longer than its sliding window of {}, which Ridge does not run", context, language.window);
  }
  Model model{
      .graph =
          DecoderBuilder(language, context).build(input, std::ranges::count(options.tensors, kAllLogitsTensor) > 0),
      .precision = language.precision,
      .symbolic_dims = {{kTokensDim, input.back()}, {kContextDim, context}},
      .batch = 1};
  model.language = std::make_shared<const LanguageModel>(std::move(language));
  return model;
}

Model in_language_precision(Model model, Precision precision) {
  if (precision == model.language->precision) return model;
  const Graph& graph = model.graph;
  const ModelOptions options{.sizes = {.in_order = {graph.shape(graph.inputs[0].value)}, .dims = model.symbolic_dims},
                             .tensors = names_of(graph.outputs)};
  Model other = with_decoder_graph(with_weights_in(*model.language, precision), options);
  other.graph.select_outputs(options.tensors);
  model.graph = std::move(other.graph);
  model.language = std::move(other.language);
  return model;
}

}  // namespace ridge
