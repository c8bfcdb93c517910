#include "models/formats/channels_last/engine_types.h"

#include <algorithm>
#include <numeric>

#include "graphs/ir/decompositions.h"
#include "graphs/ir/rewriting.h"
#include "graphs/passes/passes.h"
#include "models/formats/common/writing.h"

namespace ridge::channels_last {
namespace {

struct KernelTypes {
  Target target;
  std::set<std::string> ops;
  std::vector<DataType> types;  // from the narrowest
};

// An operator without a row takes every integral type that Ridge's own does. LiteRT accepts integers of 8 and 16 bits
// for more operators than these, but takes them for quantised ones, and then aborts or gives wrong results.
const std::vector<KernelTypes>& kernel_types() {
  using enum DataType;
  static const std::vector<KernelTypes> table = {
      {Target::tflite, {"Abs", "Div", "Sign"}, {i32}},
      {Target::tflite,
       {"Add", "Cumsum", "FloorMod", "Greater", "GreaterEqual", "Less", "LessEqual", "Max", "Maximum", "Min", "Minimum",
        "Mul", "Prod", "Sub", "Sum", "TopKV2"},
       {i32, i64}},
      {Target::tflite, {"Equal", "NotEqual"}, {boolean, i32, i64}},
      {Target::tflite, {"ArgMax", "ArgMin"}, {i8, u8, i32}},
      {Target::tflite, {"ConcatV2", "Gather", "Pad", "PadV2"}, {boolean, i8, u8, i16, i32, i64}},
      {Target::tflite, {"DepthToSpace"}, {i8, u8, i32, i64}},
      {Target::tensorflow, {"Mod"}, {i32, i64}},
      {Target::tensorflow,
       {"Greater", "GreaterEqual", "Less", "LessEqual", "TensorScatterAdd", "TensorScatterMax", "TensorScatterMin",
        "TopKV2"},
       {i8, u8, i16, u16, i32, u32, i64, u64}},
  };
  return table;
}

bool is_unsigned(DataType type) { return traits_of(type).kind == TypeTraits::unsigned_integer; }

ValueId is_negative(Builder& builder, ValueId x) {
  return builder.compare(Compare::less, x, builder.scalar_like(x, 0));
}

// LiteRT has only the remainder with the sign of the divisor.
ValueId truncated_remainder(Builder& builder, ValueId x, ValueId y) {
  if (!is_integral(builder.type(x))) {
    const ValueId dividend = builder.add(Unary{Unary::abs}, {x});
    const ValueId magnitude = builder.add(Modulo(), {dividend, builder.add(Unary{Unary::abs}, {y})});
    return builder.binary(Binary::multiply, magnitude, builder.add(Unary{Unary::sign}, {x}));
  }
  const ValueId floored = builder.add(Modulo(), {x, y});
  const ValueId negative_dividend = is_negative(builder, x);
  const ValueId signs_differ = builder.compare(Compare::not_equal, negative_dividend, is_negative(builder, y));
  const ValueId remains = builder.compare(Compare::not_equal, floored, builder.scalar_like(x, 0));
  const ValueId differs = builder.binary(Binary::min, signs_differ, remains);
  return select(builder, differs, builder.binary(Binary::subtract, floored, y), floored);
}

// LiteRT divides no integers of more than 32 bits. Once the remainder is taken off, each division in f32 finds 22 more
// bits of the quotient, and so the third finds all that are left.
ValueId long_division(Builder& builder, ValueId x, ValueId y) {
  const ValueId divisor = builder.cast(y, DataType::f32);
  const auto estimate = [&](ValueId dividend) {
    const ValueId ratio = builder.binary(Binary::divide, builder.cast(dividend, DataType::f32), divisor);
    return builder.cast(builder.add(Unary{Unary::round}, {ratio}), DataType::i64);
  };
  const ValueId multiple = builder.binary(Binary::subtract, x, truncated_remainder(builder, x, y));
  ValueId quotient = estimate(multiple);
  for (int refinement = 0; refinement < 2; ++refinement) {
    const ValueId rest = builder.binary(Binary::subtract, multiple, builder.binary(Binary::multiply, quotient, y));
    quotient = builder.binary(Binary::add, quotient, estimate(rest));
  }
  return quotient;
}

// Abs or sign, which both engines lack for unsigned integers, and LiteRT for i64.
ValueId by_min_and_max(Builder& builder, Unary::Kind kind, ValueId x) {
  if (is_unsigned(builder.type(x))) return kind == Unary::abs ? x : builder.with_scalar(Binary::min, x, 1);
  if (kind == Unary::abs) return builder.binary(Binary::max, x, builder.with_scalar(Binary::multiply, x, -1));
  return builder.with_scalar(Binary::min, builder.with_scalar(Binary::max, x, -1), 1);
}

// Both engines refuse an index that counts from the end.
ValueId counted_from_front(Builder& builder, ValueId indices, Index size) {
  const ValueId negative = is_negative(builder, indices);
  const ValueId raised = builder.binary(Binary::add, indices, builder.constant(Constant::indices({size})));
  return select(builder, negative, raised, indices);
}

ValueId consecutive_numbers(Builder& builder, Index start, Index count) {
  return builder.constant(Constant({count}, DataType::i32, [start](Index first, std::span<std::int64_t> values) {
    std::iota(values.begin(), values.end(), start + first);
  }));
}

// TFLite has no scatter that replaces. With the updates after the rows of x, each row takes the last that is for it.
ValueId replace_by_gather(Builder& builder, ValueId x, ValueId rows, ValueId updates) {
  const Index size = builder.shape(x)[0];
  const ValueId sources = builder.add(
      Scatter{Scatter::max},
      {consecutive_numbers(builder, 0, size), rows, consecutive_numbers(builder, size, builder.shape(rows)[0])});
  return builder.add(Gather{0}, {builder.add(Concat{0}, {x, updates}), builder.cast(sources, DataType::i64)});
}

std::optional<ValueId> engine_equivalent(Builder& builder, const Node& node, Target target) {
  const std::vector<ValueId>& inputs = node.inputs;
  const DataType type = builder.type(inputs[0]);
  const bool is_lite = target == Target::tflite;
  if (const auto* op = operator_of<Gather>(&node); op != nullptr && !builder.graph().values[inputs[1]].constant) {
    return builder.add(*op, {inputs[0], counted_from_front(builder, inputs[1], builder.shape(inputs[0])[op->axis])});
  }
  if (const auto* op = operator_of<Scatter>(&node)) {
    const ValueId rows = counted_from_front(builder, inputs[1], builder.shape(inputs[0])[0]);
    return is_lite && op->kind == Scatter::replace ? replace_by_gather(builder, inputs[0], rows, inputs[2])
                                                   : builder.add(*op, {inputs[0], rows, inputs[2]});
  }
  if (const auto* op = operator_of<Unary>(&node);
      op != nullptr && (is_unsigned(type) || (is_lite && type == DataType::i64))) {
    return by_min_and_max(builder, op->kind, inputs[0]);
  }
  if (const auto* op = operator_of<Modulo>(&node); op != nullptr && op->truncated) {
    if (is_unsigned(type)) return builder.add(Modulo(), inputs);
    if (is_lite) return truncated_remainder(builder, inputs[0], inputs[1]);
  }
  const auto* op = operator_of<Binary>(&node);
  const bool is_long = type == DataType::i64 || type == DataType::u32;
  if (op == nullptr || op->kind != Binary::divide || !is_lite || !is_long) return std::nullopt;
  const ValueId dividend = builder.cast(inputs[0], DataType::i64);
  return builder.cast(long_division(builder, dividend, builder.cast(inputs[1], DataType::i64)), type);
}

}  // namespace

std::optional<DataType> kernel_type(Target target, const std::string& op, DataType type) {
  const auto row = std::ranges::find_if(
      kernel_types(), [&](const KernelTypes& some) { return some.target == target && some.ops.contains(op); });
  if (!is_integral(type) || row == kernel_types().end() || std::ranges::count(row->types, type) > 0) return type;
  const auto [lowest, highest] = integer_limits(type);
  for (const DataType wider : row->types) {
    const auto [low, high] = integer_limits(wider);
    if (type != DataType::u64 && low <= lowest && high >= highest) return wider;
  }
  return std::nullopt;
}

Graph with_engine_arithmetic(Graph graph, Target target) {
  const auto rule = [target](Builder& builder, const Node& node, const std::vector<ValueId>& /*inputs*/) {
    return engine_equivalent(builder, node, target);
  };
  return remove_dead_layers(fold_constants(rewrite(std::move(graph), rule)));
}

}  // namespace ridge::channels_last
