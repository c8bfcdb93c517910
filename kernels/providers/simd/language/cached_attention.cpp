// A run first rotates its queries, and stores its keys and values. Several tokens then go to the usual attention
// kernel, which takes its blocks of keys from the cache. One token reads the cache where it lies, in parts that threads
// share, once for all the heads that have the same keys.
#include <algorithm>
#include <cmath>

#include "kernels/providers/simd/attention/attention.h"
#include "kernels/providers/simd/common/workers.h"
#include "kernels/providers/simd/language/cache_pages.h"
#include "kernels/providers/simd/language/kernels.h"
#include "kernels/providers/simd/language/products.h"
#include "support/system/memory.h"

namespace ridge::simd::language {
namespace {

constexpr Index kPositionsInPart = 256;  // whole pages

class CachedAttentionKernel : public Kernel {
 public:
  CachedAttentionKernel(const CachedAttention& op, const Request& request)
      : threads_(request.threads),
        op_(op),
        rows_(request.problem.output[0]),
        capacity_(request.problem.inputs[CachedAttention::kAnglesInput][0]),
        rotation_{op.features, request.problem.inputs[CachedAttention::kAnglesInput][1] / 2, op.interleaved},
        pages_(page_functions(op.cache)),
        page_(PackedMatrix::panel_width()) {
    traits_ = uniform_traits("cached_softmax", request.problem, Layout::channels_first);
    traits_.state_bytes = op.key_heads * (keys_bytes() + values_bytes());
    if (rows_ > 1) prepare_prompts(request);
    const Index of_one_token = partials_bytes() + threads_.count() * workspace_bytes();
    traits_.scratch_bytes = queries_bytes() + std::max(of_one_token, prompts_ ? prompts_->traits().scratch_bytes : 0);
  }

  void run() override {
    const Range positions = binding_.positions_of(rows_);
    // Threads take whole pages, since the keys of neighbouring tokens share their cache lines.
    const Index first_page = positions.begin / page_;
    for_each_in_workspace(divide_up(positions.end, page_) - first_page, [&](Index task, float* workspace) {
      const Index first = (first_page + task) * page_;
      for (Index position = std::max(first, positions.begin); position < std::min(first + page_, positions.end);
           ++position) {
        take_token(position - positions.begin, position, workspace);
      }
    });
    if (positions.size() == 1) return attend_one_token(positions.end);
    prompts_->set_positions(positions);
    prompts_->run();
  }

 private:
  Index group() const { return op_.heads / op_.key_heads; }
  Index keys_bytes() const { return stored_size(op_.cache, round_up(capacity_, page_) * op_.features); }
  Index values_bytes() const {
    return stored_size(op_.cache, round_up(capacity_, page_) * round_up(op_.features, page_));
  }

  // The scratch memory has the queries, and then either the prompts' own, or the partial results and the workspaces.
  static Index in_lines(Index floats) { return round_up(floats * kFloatBytes, kCacheLine); }
  Index queries_bytes() const { return in_lines(rows_ * op_.heads * op_.features); }
  Index partial_floats() const { return round_up(op_.features, page_) + 2; }
  Index partials_bytes() const {
    return in_lines(divide_up(capacity_, kPositionsInPart) * op_.heads * partial_floats());
  }
  Index workspace_bytes() const { return in_lines(std::max(group() * kPositionsInPart, 2 * op_.features)); }
  std::byte* after_queries() const { return binding_.scratch.as<std::byte>() + queries_bytes(); }

  template <class Task>
  void for_each_in_workspace(Index tasks, const Task& task) const {
    for_each_with_scratch(threads_, tasks, {after_queries() + partials_bytes()}, workspace_bytes(),
                          [&](Index i, std::byte* workspace) { task(i, reinterpret_cast<float*>(workspace)); });
  }

  CachedHead cached(Index key_head) const {
    std::byte* const keys = binding_.state.as<std::byte>() + key_head * (keys_bytes() + values_bytes());
    return {keys, keys + keys_bytes(), op_.features};
  }

  void prepare_prompts(const Request& request) {
    const Attention attention{.heads = op_.heads, .key_heads = op_.key_heads, .causal = true};
    const Shape keys = {1, capacity_, op_.key_heads * op_.features};
    const Problem problem = make_problem(attention, {{1, rows_, op_.heads * op_.features}, keys, keys});
    prompts_ =
        prepare_over_cache(attention, {problem, request.parameters, threads_},
                           [this](Index key_head, Range positions, float* to_keys, float* to_values, Index stride) {
                             pages_.copy(cached(key_head), positions, to_keys, to_values, stride);
                           });
  }

  void on_bind() override {
    if (prompts_ != nullptr) prompts_->bind({{binding_.scratch}, binding_.output, {after_queries()}});
  }

  void take_token(Index row, Index position, float* workspace) const {
    const Index features = op_.features;
    const float* heads = binding_.inputs[0].floats() + row * (op_.heads + 2 * op_.key_heads) * features;
    const float* angles = binding_.inputs[CachedAttention::kAnglesInput].floats() + position * 2 * rotation_.pairs;
    const auto turn = [&](Index head, std::size_t norm_input, float scale, float* to) {
      const float* own = heads + head * features;
      if (op_.normalizes) normalize_token(own, features, binding_.inputs[norm_input].floats(), op_.epsilon, workspace);
      rotate_head(rotation_, op_.normalizes ? workspace : own, angles, scale, to);
    };
    const float scale = 1 / std::sqrt(static_cast<float>(features));
    for (Index head = 0; head < op_.heads; ++head) {
      turn(head, 2, scale, binding_.scratch.floats() + (row * op_.heads + head) * features);
    }
    for (Index head = 0; head < op_.key_heads; ++head) {
      turn(op_.heads + head, 3, 1, workspace + features);
      pages_.store(cached(head), position, workspace + features, heads + (op_.heads + op_.key_heads + head) * features);
    }
  }

  float* partial(Index part, Index head) const {
    return reinterpret_cast<float*>(after_queries()) + (part * op_.heads + head) * partial_floats();
  }

  void attend_one_token(Index seen) const {
    const Index parts = divide_up(seen, kPositionsInPart);
    for_each_in_workspace(op_.key_heads * parts, [&](Index task, float* scores) {
      const Index first_head = task / parts * group();
      const Index first = task % parts * kPositionsInPart;
      pages_.attend(
          cached(task / parts), {first, std::min(first + kPositionsInPart, seen)},
          {binding_.scratch.floats() + first_head * op_.features, group(), scores, partial(task % parts, first_head)});
    });
    for (Index head = 0; head < op_.heads; ++head) join_parts(head, parts);
  }

  void join_parts(Index head, Index parts) const {
    const Index at = partial_floats() - 2;  // of a part's largest score, and then its total
    float largest = partial(0, head)[at];
    for (Index part = 1; part < parts; ++part) largest = std::max(largest, partial(part, head)[at]);
    float total = 0;
    for (Index part = 0; part < parts; ++part) {
      float* const own = partial(part, head);
      own[at] = std::exp(own[at] - largest);
      total += own[at] * own[at + 1];
    }
    const std::span output(binding_.output.floats() + head * op_.features, op_.features);
    std::ranges::fill(output, 0.0F);
    for (Index part = 0; part < parts; ++part) {
      const float* own = partial(part, head);
      const float share = own[at] / total;
      for (float& value : output) value += share * *own++;
    }
  }

  const Threads& threads_;
  CachedAttention op_;
  Index rows_;
  Index capacity_;
  Rotation rotation_;
  PageFunctions pages_;
  Index page_;         // its tokens
  KernelPtr prompts_;  // null if a run has only one token
};

}  // namespace

KernelPtr prepare(const CachedAttention& attention, const Request& request) {
  return std::make_unique<CachedAttentionKernel>(attention, request);
}

KernelPtr prepare(const LastToken& /*last*/, const Request& request) {
  const Shape& input = request.problem.inputs[0];
  return make_kernel(uniform_traits("copy", request.problem, Layout::channels_first),
                     [rows = input[0], count = input[1]](const Binding& buffers) {
                       std::copy_n(buffers.inputs[0].floats() + (buffers.rows_in_use(rows) - 1) * count, count,
                                   buffers.output.floats());
                     });
}

}  // namespace ridge::simd::language
