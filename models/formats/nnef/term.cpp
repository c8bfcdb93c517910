#include "models/formats/nnef/term.h"

#include <algorithm>
#include <array>

#include "support/error.h"

namespace ridge::nnef {
namespace {

void append_block(const Term& term, std::span<const Index> shape, std::vector<float>& values) {
  if (shape.empty()) {
    values.push_back(term.is<bool>() ? static_cast<float>(term.logical()) : static_cast<float>(term.scalar()));
    return;
  }
  if (std::ssize(term.items()) != shape[0]) fail("the rows of an array differ in length");
  for (const Term& item : term.items()) append_block(item, shape.subspan(1), values);
}

}  // namespace

Term::Term(std::vector<Term> items) {
  Array array{std::move(items)};
  for (const Term& item : array.items) {
    array.size += item.size();
    if (const auto* inner = std::get_if<std::shared_ptr<const Array>>(&item.value_)) {
      array.nesting = std::max(array.nesting, (*inner)->nesting + 1);
    }
  }
  if (array.size > kMaxArraySize) fail("an array passes the limit of {} items", kMaxArraySize);
  if (array.nesting > kMaxArrayNesting) fail("arrays are nested past the limit of {} levels", kMaxArrayNesting);
  value_ = std::make_shared<const Array>(std::move(array));
}

Term Term::of_integers(const Shape& integers) { return Term(std::vector<Term>(integers.begin(), integers.end())); }

std::string_view Term::type_name() const {
  constexpr std::array kNames = {"an integer", "a scalar", "a logical", "a string", "a tensor", "an array"};
  return kNames.at(value_.index());
}

template <class Type>
const Type& Term::as(std::string_view wanted) const {
  if (!is<Type>()) fail("{} stands where {} belongs", type_name(), wanted);
  return std::get<Type>(value_);
}

Index Term::integer() const { return as<Index>("an integer"); }
double Term::scalar() const { return is<Index>() ? static_cast<double>(integer()) : as<double>("a number"); }
bool Term::logical() const { return as<bool>("a logical"); }
const std::string& Term::text() const { return as<std::string>("a string"); }
ValueId Term::tensor() const { return as<TensorId>("a tensor").value; }
const std::vector<Term>& Term::items() const { return as<std::shared_ptr<const Array>>("an array")->items; }

Tensor Term::block() const {
  Tensor tensor;
  const Term* first = this;
  for (; first->is_array(); first = first->items().data()) {
    if (first->items().empty()) fail("an empty array stands where a tensor belongs");
    tensor.shape.push_back(std::ssize(first->items()));
  }
  append_block(*this, tensor.shape, tensor.values);
  return tensor.as(first->is<bool>() ? DataType::boolean : DataType::f32);
}

Index Term::size() const {
  if (is_array()) return std::get<std::shared_ptr<const Array>>(value_)->size;
  return is<std::string>() ? 1 + std::ssize(text()) : 1;
}

bool Term::operator==(const Term& other) const {
  if (is<Index>() && other.is<Index>()) return integer() == other.integer();
  if (is_number()) return scalar() == other.scalar();
  if (is<bool>()) return logical() == other.logical();
  return is<std::string>() ? text() == other.text() : items() == other.items();
}

}  // namespace ridge::nnef
