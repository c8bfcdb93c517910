#include <algorithm>

#include "graphs/ir/decompositions.h"
#include "models/formats/channels_last/layer.h"
#include "support/error.h"
#include "support/text.h"

namespace ridge::channels_last {
namespace {

// x times the second input, plus any third.
Operand multiply_by(Layer& layer, ValueId x, bool transposes) {
  Builder& builder = layer.builder;
  const bool fixed = std::ranges::none_of(layer.present(1, 3), &Operand::varies);
  if (fixed && layer.rank(1) == 2) {
    const Constant weights = transposes ? layer.constant(1) : layer.constant(1).transposed();
    return {builder.add(Gemm{weights.shape()[0]}, {x}, layer.parameters(weights))};
  }
  const ValueId product =
      matmul(builder, x, transposes ? transpose_matrices(builder, layer.in_file_order(1)) : layer.in_file_order(1));
  return {layer.has(2) ? builder.binary(Binary::add, product, layer.in_file_order(2)) : product};
}

Operator matmul_operator(const std::string& transposes_left, const std::string& transposes_right) {
  const OneResult product = [=](Layer& layer) {
    const ValueId x = layer.in_file_order(0);
    return multiply_by(layer, layer.settings.flag(transposes_left) ? transpose_matrices(layer.builder, x) : x,
                       layer.settings.flag(transposes_right));
  };
  return in_f32(product, {0, 1});
}

Operand fully_connected(Layer& layer) {
  if (layer.settings.flag("weights_format")) fail("shuffled weights are not supported");
  if (layer.rank(1) != 2) fail("its weights of {} are not a matrix", shape_text(layer.shape(1)));
  const ValueId x = layer.in_file_order(0);
  if (layer.settings.flag("keep_num_dims")) return multiply_by(layer, x, true);
  return multiply_by(layer, layer.builder.reshape(x, {-1, layer.shape(1)[1]}), true);
}

// An Einsum of two operands, as one batched matmul.
class Einsum {
 public:
  explicit Einsum(Layer& layer) : layer_(layer), equation_(layer.settings.word("equation")) {
    const std::size_t comma = equation_.find(',');
    const std::size_t arrow = equation_.find("->");
    if (comma > arrow || arrow == std::string::npos || layer.inputs.size() != 2) refuse();
    terms_ = {equation_.substr(0, comma), equation_.substr(comma + 1, arrow - comma - 1)};
    result_ = equation_.substr(arrow + 2);
    for (const int i : {0, 1}) {
      const Shape shape = layer.shape(i);
      if (terms_[i].size() != shape.size()) refuse();
      for (std::size_t axis = 0; axis < shape.size(); ++axis) {
        if (sizes_.try_emplace(terms_[i][axis], shape[axis]).first->second != shape[axis]) refuse();
      }
    }
  }

  Operand evaluate() {
    const std::string batch = letters(0, true, true);
    const std::string rows = letters(0, false, true);
    const std::string inner = letters(0, true, false);
    const std::string columns = letters(1, false, true);
    const ValueId left = matrices(0, batch, rows, inner);
    const ValueId product = matmul(layer_.builder, left, matrices(1, batch, inner, columns));
    const std::string made = batch + rows + columns;
    return {reordered(layer_.builder.reshape(product, shape_of(made)), made, result_)};
  }

 private:
  [[noreturn]] void refuse() const { fail("the equation '{}' is not supported for its inputs", printable(equation_)); }

  std::string letters(int term, bool in_other, bool in_result) const {
    std::string found = terms_[term];
    std::erase_if(found, [&](char letter) {
      return (terms_[1 - term].find(letter) != std::string::npos) != in_other ||
             (result_.find(letter) != std::string::npos) != in_result;
    });
    return found;
  }

  Shape shape_of(const std::string& axes) const {
    Shape shape;
    for (const char letter : axes) shape.push_back(sizes_.at(letter));
    return shape;
  }

  ValueId reordered(ValueId x, const std::string& from, const std::string& to) const {
    if (!std::ranges::is_permutation(from, to) || from.find('.') != std::string::npos) refuse();
    Shape order;
    for (const char letter : to) order.push_back(static_cast<Index>(from.find(letter)));
    return transpose(layer_.builder, x, order);
  }

  ValueId matrices(int term, const std::string& batch, const std::string& rows, const std::string& columns) const {
    const ValueId x = reordered(layer_.in_file_order(term), terms_[term], batch + rows + columns);
    Shape shape = shape_of(batch);
    shape.insert(shape.end(), {element_count(shape_of(rows)), element_count(shape_of(columns))});
    return layer_.builder.reshape(x, shape);
  }

  Layer& layer_;
  std::string equation_;
  std::array<std::string, 2> terms_;
  std::string result_;
  std::map<char, Index> sizes_;
};

}  // namespace

Operators gemm_operators() {
  const Operator batched = matmul_operator("adj_x", "adj_y");
  return {
      {"BatchMatMul", batched},
      {"BatchMatMulV2", batched},
      {"BatchMatMulV3", batched},
      {"Einsum", in_f32([](Layer& layer) { return Einsum(layer).evaluate(); }, {0, 1})},
      {"FullyConnected", in_f32(fully_connected, {0, 1})},
      {"MatMul", matmul_operator("transpose_a", "transpose_b")},
  };
}

}  // namespace ridge::channels_last
