// Operations that make or take logical tensors.

#include "models/formats/nnef/call.h"
#include "support/error.h"

namespace ridge::nnef {
namespace {

ValueId truth_of(const Call& call, std::string_view name) {
  return call.builder.cast(call.typed_tensor(name), DataType::boolean);
}

Primitive comparison(Compare::Kind kind) {
  return single([kind](const Call& call) {
    return combine(call.builder, Compare{kind}, {call.tensor("x"), call.tensor("y")});
  });
}

Primitive connective(Binary::Kind kind) {
  return single([kind](const Call& call) {
    return combine(call.builder, Binary{kind}, {truth_of(call, "x"), truth_of(call, "y")});
  });
}

ValueId logical_not(const Call& call) {
  const ValueId x = truth_of(call, "x");
  return call.builder.compare(Compare::equal, x, call.builder.scalar_like(x, 0));
}

ValueId choose(const Call& call) {
  const std::vector<ValueId> branches =
      of_one_type(call.builder, {call.typed_tensor("true_value"), call.typed_tensor("false_value")});
  return combine(call.builder, Where(), {truth_of(call, "condition"), branches[0], branches[1]});
}

ValueId cast(const Call& call) {
  if (call.generic_type == "logical") return truth_of(call, "input");
  if (call.generic_type != "scalar") fail("only a cast to scalar or to logical is supported");
  return call.tensor("input");
}

}  // namespace

Primitives logical_primitives() {
  return {{"and", connective(Binary::min)},
          {"cast", single(cast)},
          {"eq", comparison(Compare::equal)},
          {"ge", comparison(Compare::greater_equal)},
          {"gt", comparison(Compare::greater)},
          {"le", comparison(Compare::less_equal)},
          {"lt", comparison(Compare::less)},
          {"ne", comparison(Compare::not_equal)},
          {"not", single(logical_not)},
          {"or", connective(Binary::max)},
          {"select", single(choose)}};
}

}  // namespace ridge::nnef
