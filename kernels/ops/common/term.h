#pragma once

#include <any>
#include <optional>
#include <vector>

#include "kernels/types/constant.h"

namespace ridge {

// What a decomposition is written into: a graph that is being built, or a sequence of reference kernels.
class Composer {
 public:
  using Id = std::size_t;

  virtual ~Composer() = default;

  // `op` holds an operator. It is not an Op, since an operator's file cannot see the list that names it.
  virtual Id add(const std::any& op, const std::vector<Id>& inputs) = 0;
  virtual Id add_constant(const Constant& constant) = 0;

  virtual Shape shape(Id tensor) const = 0;
  virtual DataType type(Id tensor) const = 0;
  virtual std::optional<Constant> constant(Id tensor) const = 0;
  virtual bool is_never_negative(Id /*tensor*/) const { return false; }
};

// A tensor within a decomposition. movement/terms.h and elementwise/terms.h have shorthands, such as x * y + 1.
class Term {
 public:
  Term(Composer& composer, Composer::Id id) : composer_(&composer), id_(id) {}

  Composer::Id id() const { return id_; }
  Shape shape() const { return composer_->shape(id_); }
  Index rank() const { return std::ssize(shape()); }
  DataType type() const { return composer_->type(id_); }
  std::optional<Constant> if_constant() const { return composer_->constant(id_); }
  bool is_never_negative() const { return composer_->is_never_negative(id_); }

  // The result of an operator on this tensor and `others`.
  template <class Operator>
  requires requires { Operator::kName; }
  Term apply(const Operator& op, std::span<const Term> others = {}) const {
    std::vector inputs = {id_};
    for (const Term& other : others) inputs.push_back(other.id_);
    return {*composer_, composer_->add(op, inputs)};
  }
  template <class Operator>
  Term apply(const Operator& op, const Term& other) const {
    return apply(op, std::span(&other, 1));
  }

  // A constant in the same decomposition.
  Term constant(const Constant& value) const { return {*composer_, composer_->add_constant(value)}; }
  Term number(float value) const { return constant(Constant::filled({}, value)); }

 private:
  Composer* composer_;
  Composer::Id id_;
};

}  // namespace ridge
