#include "models/data/masks.h"

#include <algorithm>
#include <array>
#include <map>
#include <numeric>
#include <variant>
#include <vector>

#include "kernels/core/loops.h"
#include "models/data/scalars.h"

namespace ridge {
namespace {

bool passes_values_on(const Node& node) {
  const auto* activation = std::get_if<Activation>(&node.op);
  if (activation != nullptr) return activation->kind == Activation::clamp || activation->kind == Activation::none;
  return moves_values(node.op) || std::holds_alternative<Reshape>(node.op) || std::holds_alternative<Cast>(node.op) ||
         std::holds_alternative<Resize>(node.op) || std::holds_alternative<Scatter>(node.op);
}

class MaskTracer {
 public:
  MaskTracer(const Graph& graph, ValueId input) : graph_(graph), input_(input), sources_(graph.values.size()) {
    std::iota(sources_.begin(), sources_.end(), ValueId{0});
    traces_[input].values = {0, 1};
  }

  std::optional<AttentionMask> find() {
    for (const Node& node : graph_.nodes) {
      if (passes_values_on(node)) sources_[node.output()] = sources_[node.inputs[0]];
      if (std::ranges::none_of(node.inputs, [&](ValueId value) { return traces_.contains(value); })) continue;
      if (const std::optional<AttentionMask> mask = hiding_in(node)) return mask;
      follow(node);
    }
    return std::nullopt;
  }

 private:
  struct Trace {
    std::array<double, 2> values = {};  // where the input is 0, and where it is 1
    bool hides_queries = false;
  };

  std::optional<AttentionMask> hiding_in(const Node& node) const {
    const auto* softmax = std::get_if<Softmax>(&node.op);
    const bool has_mask = std::holds_alternative<Attention>(node.op) && node.inputs.size() > 3;
    if (softmax == nullptr && !has_mask) return std::nullopt;
    const ValueId scores = node.inputs[softmax != nullptr ? 0 : 3];
    if (!traces_.contains(scores)) return std::nullopt;
    const Trace& trace = traces_.at(scores);
    const Index keys = softmax != nullptr ? graph_.shape(scores)[softmax->axis] : graph_.shape(scores).back();
    for (const Index visible : {0, 1}) {
      if (trace.values[visible] > kHidingScore / 2 && trace.values[1 - visible] <= kHidingScore) {
        return AttentionMask{visible, graph_.shape(input_).back() == keys && !trace.hides_queries};
      }
    }
    return std::nullopt;
  }

  void follow(const Node& node) {
    const std::vector<ValueId> operands = node.value_inputs();
    const auto first = std::ranges::find_if(operands, [&](ValueId value) { return traces_.contains(value); });
    const bool combines = std::holds_alternative<Binary>(node.op) || std::holds_alternative<Compare>(node.op) ||
                          std::holds_alternative<Where>(node.op);
    // A count of the ones, as ONNX Runtime's fused BERT takes, is followed as that of a single key.
    const bool counts = has_kind<Reduce>(&node, Reduce::sum) && is_integral(graph_.type(node.output()));
    if (first == operands.end() || !(combines || counts || passes_values_on(node))) return;
    Trace trace = traces_.at(*first);
    for (const std::size_t bit : {0, 1}) trace.values[bit] = result(node, bit, trace.values[bit]);
    // The mask of the keys is combined with the same of the queries.
    if (std::holds_alternative<Binary>(node.op) && traces_.contains(operands[0]) && traces_.contains(operands[1])) {
      const Shape& both = graph_.shape(node.output());
      trace.hides_queries = trace.hides_queries || traces_.at(operands[1]).hides_queries ||
                            (graph_.shape(operands[0]) != both && graph_.shape(operands[1]) != both);
    }
    traces_[node.output()] = trace;
  }

  // `traced` is the value of the first operand that depends on the input.
  double result(const Node& node, std::size_t bit, double traced) const {
    const auto operand = [&](std::size_t index, double neutral = 0) {
      const ValueId value = node.inputs[index];
      return traces_.contains(value) ? traces_.at(value).values[bit] : first_element(value).value_or(neutral);
    };
    if (const auto* binary = std::get_if<Binary>(&node.op)) {
      const Binary::Kind kind = binary->kind;
      const double neutral = kind == Binary::multiply || kind == Binary::divide || kind == Binary::min ? 1 : 0;
      return scalar_result(*binary, operand(0, neutral), operand(1, neutral));
    }
    if (const auto* compare = std::get_if<Compare>(&node.op)) return scalar_result(*compare, operand(0), operand(1));
    if (std::holds_alternative<Where>(node.op) && traces_.contains(node.inputs[0]))
      return operand(operand(0) != 0 ? 1 : 2);
    const auto* cast = std::get_if<Cast>(&node.op);
    return cast != nullptr && cast->to == DataType::boolean ? static_cast<double>(traced != 0) : traced;
  }

  // Of a constant, which may have been broadcast. In a causal mask that is a key which its query sees.
  std::optional<double> first_element(ValueId value) const {
    const std::optional<Constant>& constant = graph_.values[sources_[value]].constant;
    if (!constant || constant->is_placeholder()) return std::nullopt;
    std::array<float, 1> first = {};
    constant->read(0, first);
    return first[0];
  }

  const Graph& graph_;
  ValueId input_;
  std::vector<ValueId> sources_;  // what each value was moved from
  std::map<ValueId, Trace> traces_;
};

}  // namespace

std::optional<AttentionMask> as_attention_mask(const Graph& graph, ValueId input) {
  return graph.shape(input).size() >= 2 ? MaskTracer(graph, input).find() : std::nullopt;
}

}  // namespace ridge
