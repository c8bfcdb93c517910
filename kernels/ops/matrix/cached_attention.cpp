#include "kernels/ops/matrix/cached_attention.h"

#include <fmt/core.h>

#include "kernels/ops/common/rules.h"
#include "support/error.h"

namespace ridge {

Shape CachedAttention::output_shape(Shapes inputs) const {
  check_input_count(inputs, normalizes ? 4 : 2, normalizes ? 4 : 2);
  if (key_heads < 1 || heads % key_heads != 0) fail("{} heads cannot share {} keys", heads, key_heads);
  const Shape& x = inputs[0];
  if (x.size() != 2 || x[1] != (heads + 2 * key_heads) * features) {
    fail("its input of {} is not {} queries, {} keys and as many values of {}", shape_text(x), heads, key_heads,
         features);
  }
  const Shape& angles = inputs[kAnglesInput];
  if (angles.size() != 2 || angles[0] < x[0] || angles[1] % 2 != 0 || angles[1] > features) {
    fail("its angles of {} do not fit {} tokens of {} features", shape_text(angles), x[0], features);
  }
  for (const Shape& scale : inputs.subspan(2)) {
    if (scale != Shape{1, features})
      fail("its norm's scale of {} does not fit {} features", shape_text(scale), features);
    check_epsilon(epsilon);
  }
  return {x[0], heads * features};
}

std::string CachedAttention::attributes() const {
  return fmt::format("heads={}/{} features={}{}{} cache={}", heads, key_heads, features,
                     interleaved ? " interleaved" : "", normalizes ? fmt::format(" norm={}", epsilon) : "",
                     type_name(cache));
}

Index CachedAttention::macs(Shapes inputs, const Shape& output) const {
  const Index capacity = inputs[kAnglesInput][0];
  return macs_at({capacity - output[0], capacity});
}

Shape LastToken::output_shape(Shapes inputs) {
  const Shape& x = only_input(inputs);
  if (x.size() != 2) fail("its input of {} is not a row for each token", shape_text(x));
  return {1, x[1]};
}

}  // namespace ridge
