#pragma once

#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <variant>

#include "models/formats/channels_last/network.h"

namespace ridge::channels_last {

// A constant that is filled with one value takes no room in its file, so it needs a limit of its own.
inline constexpr Index kMaxFilledElements = Index{1} << 27;

// `value` has one element.
Constant filled_with(const Shape& shape, const Tensor& value);

// The lowest and the highest value of an integral type. For u64 the highest is that of i64.
std::pair<Index, Index> integer_limits(DataType type);

// A layer's attributes, under TensorFlow's names where it has them. It notes which are asked for.
struct Settings {
  std::map<std::string, Index> integers;
  std::map<std::string, float> reals;
  std::map<std::string, Shape> lists;
  std::map<std::string, std::string> words;
  std::set<std::string> others;  // those with an empty value, or a kind of value that no operator takes
  mutable std::set<std::string> asked_for;

  Index integer(const std::string& name, Index otherwise = 0) const { return find(integers, name, otherwise); }
  bool flag(const std::string& name, bool otherwise = false) const { return integer(name, otherwise ? 1 : 0) != 0; }
  float real(const std::string& name, float otherwise) const { return find(reals, name, otherwise); }
  Shape list(const std::string& name, const Shape& otherwise = {}) const { return find(lists, name, otherwise); }
  std::string word(const std::string& name, const std::string& otherwise = "") const {
    return find(words, name, otherwise);
  }

  // For attributes that change no result here.
  void ignore(std::initializer_list<const char*> names) const { asked_for.insert(names.begin(), names.end()); }

 private:
  template <class Value>
  Value find(const std::map<std::string, Value>& values, const std::string& name, const Value& otherwise) const {
    if (values.contains(name) || others.contains(name)) asked_for.insert(name);
    return values.contains(name) ? values.at(name) : otherwise;
  }
};

// What an operator works with. Asking for an input that is absent, or is not a constant, throws InputError.
struct Layer {
  Network& network;
  Builder& builder;
  const Settings& settings;
  std::vector<std::optional<Operand>> inputs;    // a tensor without elements is absent too
  std::map<std::size_t, DataType> result_types;  // as the file declares them, but f32 for a quantised one
  mutable std::size_t inputs_reached = 0;        // one past the last that was asked for

  bool has(std::size_t i) const { return i < inputs.size() && inputs[i].has_value(); }
  Operand input(std::size_t i) const;
  // The inputs that are there, of those from `first` to before `end`.
  std::vector<Operand> present(std::size_t first, std::size_t end) const;

  DataType type(std::size_t i) const { return builder.type(input(i).value); }
  DataType result_type(std::size_t i = 0) const {
    return result_types.contains(i) ? result_types.at(i) : DataType::f32;
  }

  // These have their axes in the file's order.
  Shape shape(std::size_t i) const { return network.shape(input(i)); }
  Index rank(std::size_t i) const { return std::ssize(shape(i)); }
  ValueId in_file_order(std::size_t i) const { return network.in_file_order(input(i)); }
  Constant constant(std::size_t i) const;
  Shape integers(std::size_t i) const;  // none for an absent input
  Tensor scalar(std::size_t i) const;   // one element, in its own type
  Index integer(std::size_t i) const;
  float real(std::size_t i) const { return scalar(i).values[0]; }

  // For an operator whose second input holds weights, and whose third is any bias.
  Parameters parameters(const Constant& weights) const;

  // Throws InputError that names an attribute or an input that nothing asked for.
  void refuse_unread() const;
};

using OneResult = std::function<Operand(Layer&)>;
using Operator = std::variant<OneResult, std::function<std::vector<Operand>(Layer&)>>;
using Operators = std::map<std::string, Operator>;

// For an operator that Ridge has only for real numbers. Integers among these of its inputs become f32, which is exact
// for at most 16 bits, and wider ones are refused. The result is rounded if the file declares it an integer.
OneResult in_f32(OneResult function, std::vector<std::size_t> inputs = {0});

// By TensorFlow's names.
Operators arithmetic_operators();
Operators image_operators();
Operators gemm_operators();
Operators recurrent_operators();  // TFLite alone has these
Operators shape_operators();
Operators slicing_operators();

}  // namespace ridge::channels_last
