#include "models/language/weight_types.h"

#include <algorithm>

#include "support/error.h"
#include "support/text.h"

namespace ridge {
namespace {

// The output, and in a mix the values and the last matrix of some layers, lose the most by rounding, and get more bits.
DataType wanted_type(const LanguageModel& model, const std::string& name, Precision precision) {
  const DataType usual = storage_type(precision);
  if (!is_in_blocks(precision) || precision == Precision::q8_0) return usual;
  if (name == (model.tensors.contains(kOutputTensor) ? kOutputTensor : kEmbeddingTensor)) return DataType::q6_k;
  const bool is_value = name.ends_with("attn_v.weight");
  if (!is_value && !name.ends_with("ffn_down.weight")) return usual;
  const Index layer = parse_number<Index>(split(name, '.')[1]).value();
  const Index eighth = model.layers / 8;
  if (precision == Precision::q4_k_s) return layer < (is_value ? 4 : eighth) ? DataType::q5_k : usual;
  const bool is_chosen = layer < eighth || layer >= 7 * model.layers / 8 || (layer - eighth) % 3 == 2;
  return is_chosen && (precision == Precision::q4_k_m || precision == Precision::q5_k_m) ? DataType::q6_k : usual;
}

// A type that is at least as precise, where rows do not fill the blocks of this one.
DataType fitting_type(DataType type, Index depth) {
  if (depth % traits_of(type).block_length == 0) return type;
  switch (type) {
    case DataType::q4_k: return fitting_type(DataType::q5_0, depth);
    case DataType::q5_k: return fitting_type(DataType::q5_1, depth);
    case DataType::q6_k: return fitting_type(DataType::q8_0, depth);
    default: return DataType::f16;
  }
}

}  // namespace

LanguageModel with_weights_in(LanguageModel model, Precision precision) {
  if (precision == Precision::int8)
    fail<Unsupported>("a language model is quantised in blocks, as in q8_0, and not in int8");
  if (precision == model.precision) return model;
  for (auto& [name, tensor] : model.tensors) {
    if (tensor.shape().size() == 2)
      tensor = tensor.stored_as(fitting_type(wanted_type(model, name, precision), tensor.shape()[1]));
  }
  model.precision = precision;
  return model;
}

Precision commonest_precision(const LanguageModel& model) {
  std::map<DataType, Index> counts = {{DataType::f32, 0}};
  for (const auto& [name, tensor] : model.tensors) {
    if (tensor.shape().size() == 2 && name.starts_with("blk.")) counts[tensor.stored_type()] += tensor.size();
  }
  return precision_of(std::ranges::max_element(counts, {}, [](const auto& entry) { return entry.second; })->first);
}

}  // namespace ridge
