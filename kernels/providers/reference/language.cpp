#include "kernels/providers/reference/language.h"

#include <algorithm>
#include <cmath>

#include "support/system/memory.h"

namespace ridge::reference {
namespace {

// The cache is f32 of [positions, 2, key heads, features], whose values are rounded to the cache's own type.
class CachedHeads {
 public:
  CachedHeads(const CachedAttention& op, const Context& context, const Binding& buffers)
      : op_(op), buffers_(buffers), rotated_(context.problem.inputs[CachedAttention::kAnglesInput][1]) {}

  void store(const float* row, Index position) const {
    for (Index head = 0; head < op_.key_heads; ++head) {
      const float* key = row + (op_.heads + head) * op_.features;
      const float* value = key + op_.key_heads * op_.features;
      for (Index i = 0; i < op_.features; ++i) {
        cached(position, 0, head)[i] = rounded(static_cast<float>(turned(key, kKeyScale, position, i)));
        cached(position, 1, head)[i] = rounded(value[i]);
      }
    }
  }

  // `scratch` has room for the query, and for a score for each position.
  void attend(const float* row, Index position, Index head, double* scratch, float* output) const {
    const Index key_head = head / (op_.heads / op_.key_heads);
    double* const query = scratch;
    const std::span shares(scratch + op_.features, position + 1);
    for (Index i = 0; i < op_.features; ++i) query[i] = turned(row + head * op_.features, kQueryScale, position, i);
    for (Index seen = 0; seen <= position; ++seen) {
      double score = 0;
      for (Index i = 0; i < op_.features; ++i) score += query[i] * cached(seen, 0, key_head)[i];
      shares[seen] = score / std::sqrt(op_.features);
    }
    const double largest = std::ranges::max(shares);
    double total = 0;
    for (double& share : shares) total += share = std::exp(share - largest);
    for (Index i = 0; i < op_.features; ++i) {
      double mixed = 0;
      for (Index seen = 0; seen <= position; ++seen) mixed += shares[seen] * cached(seen, 1, key_head)[i];
      output[i] = static_cast<float>(mixed / total);
    }
  }

 private:
  static constexpr std::size_t kQueryScale = 2;  // among the inputs
  static constexpr std::size_t kKeyScale = 3;

  float* cached(Index position, Index side, Index head) const {
    return buffers_.state.floats() + ((position * 2 + side) * op_.key_heads + head) * op_.features;
  }

  float rounded(float value) const { return Encoding{op_.cache}.rounded(value); }

  double normalized(const float* head, std::size_t scale, Index feature) const {
    if (!op_.normalizes) return head[feature];
    double squares = 0;
    for (Index i = 0; i < op_.features; ++i) squares += static_cast<double>(head[i]) * head[i];
    const double mean = squares / static_cast<double>(op_.features);
    return head[feature] / std::sqrt(mean + op_.epsilon) * buffers_.inputs[scale].floats()[feature];
  }

  double turned(const float* head, std::size_t scale, Index position, Index feature) const {
    const double own = normalized(head, scale, feature);
    if (feature >= rotated_) return own;
    const Index pairs = rotated_ / 2;
    const Index pair = op_.interleaved ? feature / 2 : feature % pairs;
    const Index partner = op_.interleaved ? feature ^ 1 : (feature + pairs) % rotated_;
    const float* angles = buffers_.inputs[CachedAttention::kAnglesInput].floats() + position * rotated_;
    const double other = normalized(head, scale, partner) * angles[pairs + pair];
    return own * angles[pair] + (partner > feature ? -other : other);
  }

  const CachedAttention& op_;
  const Binding& buffers_;
  Index rotated_;
};

Index scratch_of_a_head(const CachedAttention& attention, const Problem& problem) {
  return attention.features + problem.inputs[CachedAttention::kAnglesInput][0];
}

}  // namespace

void reserve_memory(const CachedAttention& attention, const Problem& problem, KernelTraits& traits) {
  const Index capacity = problem.inputs[CachedAttention::kAnglesInput][0];
  traits.state_bytes = capacity * 2 * attention.key_heads * attention.features * kFloatBytes;
  traits.scratch_bytes = attention.heads * scratch_of_a_head(attention, problem) * Index{sizeof(double)};
}

void compute(const CachedAttention& attention, const Context& context, const Binding& buffers) {
  const Shape& input = context.problem.inputs[0];
  const Range positions = buffers.positions_of(input[0]);
  const CachedHeads heads(attention, context, buffers);
  const auto row = [&](Index token) { return buffers.inputs[0].floats() + token * input[1]; };
  for (Index token = 0; token < positions.size(); ++token) heads.store(row(token), positions.begin + token);
  context.threads.for_each(attention.heads, [&](Index head) {
    double* const scratch = buffers.scratch.as<double>() + head * scratch_of_a_head(attention, context.problem);
    for (Index token = 0; token < positions.size(); ++token) {
      heads.attend(row(token), positions.begin + token, head, scratch,
                   buffers.output.floats() + (token * attention.heads + head) * attention.features);
    }
  });
}

void compute(const LastToken& /*last*/, const Context& context, const Binding& buffers) {
  const Shape& input = context.problem.inputs[0];
  const float* row = buffers.inputs[0].floats() + (buffers.rows_in_use(input[0]) - 1) * input[1];
  std::copy_n(row, input[1], buffers.output.floats());
}

}  // namespace ridge::reference
