#pragma once

#include <memory>
#include <string>
#include <variant>
#include <vector>

#include "graphs/ir/graph.h"

namespace ridge::nnef {

inline constexpr Index kMaxArraySize = Index{1} << 21;  // counting the items of its items, and the letters of strings
inline constexpr int kMaxArrayNesting = 16;

struct TensorId {
  ValueId value;
};

// What an expression stands for. Copies are cheap. Asking for a type that it does not have throws InputError.
class Term {
 public:
  Term() = default;
  Term(Index integer) : value_(integer) {}
  Term(double scalar) : value_(scalar) {}
  Term(bool logical) : value_(logical) {}
  Term(std::string text) : value_(std::move(text)) {}
  Term(TensorId tensor) : value_(tensor) {}
  // An array or a tuple.
  explicit Term(std::vector<Term> items);
  static Term of_integers(const Shape& integers);

  template <class Type>
  bool is() const {
    return std::holds_alternative<Type>(value_);
  }
  bool is_number() const { return is<Index>() || is<double>(); }
  bool is_array() const { return is<std::shared_ptr<const Array>>(); }
  std::string_view type_name() const;

  Index integer() const;
  double scalar() const;  // of an integer too
  bool logical() const;
  const std::string& text() const;
  ValueId tensor() const;
  const std::vector<Term>& items() const;
  // A number, a logical, or arrays of them that make a block.
  Tensor block() const;

  // Of all that it holds, as kMaxArraySize counts.
  Index size() const;
  bool operator==(const Term& other) const;

 private:
  struct Array {
    std::vector<Term> items;
    Index size = 1;
    int nesting = 1;
  };

  template <class Type>
  const Type& as(std::string_view wanted) const;

  std::variant<Index, double, bool, std::string, TensorId, std::shared_ptr<const Array>> value_;
};

}  // namespace ridge::nnef
