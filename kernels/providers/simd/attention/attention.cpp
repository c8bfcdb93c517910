// Attention with an online softmax, so that only the scores of one panel of queries and one block of keys ever exist.
//
//   for each head, and each group of panels   a task; its queries and their results stay in L2
//     for each block of keys                  copied once, since the rows of a wide tensor compete for a few cache sets
//       for each panel                        its scores stay in L1
#include "kernels/providers/simd/attention/attention.h"

#include <algorithm>
#include <limits>
#include <numeric>
#include <utility>

#include "kernels/providers/simd/attention/panel.h"
#include "kernels/providers/simd/common/blocking.h"
#include "kernels/providers/simd/common/kernels.h"
#include "kernels/providers/simd/common/lanes.h"
#include "kernels/providers/simd/common/workers.h"
#include "kernels/providers/simd/elementwise/copy.h"
#include "kernels/providers/simd/elementwise/elementwise.h"

namespace ridge::simd {
namespace {

constexpr Index kMostKeysInBlock = 144;
constexpr Index kKeyMultiple = 24;  // whole register tiles of any height
constexpr Index kLineFloats = kCacheLine / kFloatBytes;

// An odd number of cache lines, so that the rows fall in different sets.
Index row_floats(Index features) { return (divide_up(features, kLineFloats) | 1) * kLineFloats; }

class AttentionKernel : public Kernel {
 public:
  AttentionKernel(const Attention& op, const Request& request, CacheReader read_cache = nullptr)
      : threads_(request.threads),
        op_(op),
        read_cache_(std::move(read_cache)),
        query_(op.input_view(request.problem.inputs, 0)),
        key_(op.input_view(request.problem.inputs, 1)),
        value_(op.input_view(request.problem.inputs, 2)),
        output_(op.output_view(request.problem.inputs)),
        lanes_(vector_lanes()),
        vectors_(divide_up(query_.shape[2], lanes_)),
        panels_(divide_up(vectors_, kMostQueryVectors)),
        block_keys_(round_up(divide_up(keys(), divide_up(keys(), kMostKeysInBlock)), kKeyMultiple)) {
    if (request.problem.inputs.size() == 4) {
      const Shape& mask = request.problem.inputs[3];
      mask_ = {mask, dense_strides(mask)};
      for (std::size_t axis = 0; axis < mask.size(); ++axis) mask_->strides[axis] *= mask[axis] > 1 ? 1 : 0;
    }
    const Index threads = threads_.count();
    groups_ = std::max(divide_up(panels_ * panel_floats(), l2_floats() / 2), divide_up(2 * threads - 1, all_heads()));
    groups_ = std::min(round_up(groups_, threads / std::gcd(threads, all_heads())), panels_);
    traits_ = uniform_traits("online_softmax", request.problem, Layout::channels_first);
    thread_scratch_bytes_ =
        (scores_floats() + block_floats() + divide_up(panels_, groups_) * panel_floats()) * kFloatBytes;
    traits_.scratch_bytes = std::min(threads, all_heads() * groups_) * thread_scratch_bytes_;
    if (op.causal) traits_.transformed = {causal_macs(), 0};
  }

  void run() override {
    if (read_cache_) take_positions(binding_.positions.value());
    const Index groups = std::min(groups_, panels_);
    for_each_with_scratch(threads_, all_heads() * groups, binding_.scratch, thread_scratch_bytes_,
                          [&](Index task, std::byte* scratch) {
                            // Later queries come first, since under causality they take the longest.
                            const Range panels = Range{0, panels_}.piece(groups - 1 - task % groups, groups);
                            const Index head = task / groups;
                            run_task({head / op_.heads, head % op_.heads, reinterpret_cast<float*>(scratch)}, panels);
                          });
  }

 private:
  struct Task {
    Index item;
    Index head;
    float* scratch;  // scores, keys, values, and then the panels
  };

  Index all_heads() const { return query_.shape[0] * op_.heads; }
  Index keys() const { return key_.shape[2]; }
  Index features() const { return key_.shape[3]; }
  Index value_features() const { return value_.shape[3]; }

  Index widest_panel() const { return kMostQueryVectors * lanes_; }
  Index panel_floats() const { return round_up((features() + value_features() + 2) * widest_panel(), kLineFloats); }
  Index scores_floats() const { return round_up(block_keys_ * widest_panel(), kLineFloats); }
  Index block_floats() const { return block_keys_ * (row_floats(features()) + row_floats(value_features())); }

  // No larger than the problem, so the scratch memory still suffices.
  void take_positions(Range positions) {
    first_position_ = positions.begin;
    query_.shape[2] = positions.size();
    key_.shape[2] = positions.end;
    vectors_ = divide_up(positions.size(), lanes_);
    panels_ = divide_up(vectors_, kMostQueryVectors);
  }

  Range queries_of(Index panel) const {
    const Range vectors = Range{0, vectors_}.piece(panel, panels_);
    return {vectors.begin * lanes_, std::min(vectors.end * lanes_, query_.shape[2])};
  }
  // How many of the keys any of a panel's queries sees.
  Index keys_seen(Index panel) const {
    return op_.causal ? std::min(keys(), first_position_ + queries_of(panel).end) : keys();
  }

  Index causal_macs() const {
    Index pairs = 0;
    for (Index panel = 0; panel < panels_; ++panel) pairs += queries_of(panel).size() * keys_seen(panel);
    return all_heads() * pairs * (features() + value_features());
  }

  QueryPanel panel_at(const Task& task, Index place, Index panel) const {
    const Index width = round_up(queries_of(panel).size(), lanes_);
    float* const queries = task.scratch + scores_floats() + block_floats() + place * panel_floats();
    float* const largest = queries + features() * width;
    return {
        .width = width, .queries = queries, .mixed = largest + 2 * width, .largest = largest, .total = largest + width};
  }

  void start(const Task& task, Range queries, const QueryPanel& panel) const {
    const Index count = features() * panel.width;
    if (queries.size() < panel.width) std::fill_n(panel.queries, count, 0.0F);
    const MatrixSource source{binding_.inputs[0].floats() + query_.at(task.item, task.head, queries.begin),
                              query_.strides[2]};
    copy_matrix(source.transposed(), features(), queries.size(), panel.queries, panel.width);
    if (op_.scale != 1) combine(Binary::multiply, {}, {{}, {count}, panel.queries, panel.queries, &op_.scale});
    std::fill_n(panel.largest, panel.width, std::numeric_limits<float>::lowest());
    std::fill_n(panel.total, panel.width, 0.0F);
    std::fill_n(panel.mixed, value_features() * panel.width, 0.0F);
  }

  TokenRows copy_tokens(const Task& task, std::size_t input, const HeadView& view, Range tokens, float* to) const {
    const Index head = task.head / (op_.heads / op_.key_heads);
    const TokenRows rows{to, row_floats(view.shape[3]), view.shape[3]};
    copy_matrix({binding_.inputs[input].floats() + view.at(task.item, head, tokens.begin), view.strides[2]},
                tokens.size(), rows.features, to, rows.stride);
    return rows;
  }

  KeyBlock copy_block(const Task& task, Range tokens) const {
    float* const keys = task.scratch + scores_floats();
    const Index stride = row_floats(features());
    float* const values = keys + block_keys_ * stride;
    if (!read_cache_) return {copy_tokens(task, 1, key_, tokens, keys), copy_tokens(task, 2, value_, tokens, values)};
    read_cache_(task.head / (op_.heads / op_.key_heads), tokens, keys, values, stride);
    return {{keys, stride, features()}, {values, stride, features()}};
  }

  // Writes what is added to the scores in their place, or returns false if nothing is.
  bool write_mask(const Task& task, Range queries, Range block, Index width) const {
    const Index first_query = first_position_ + queries.begin;
    const bool has_later_keys = op_.causal && block.end - 1 > first_query;
    if (mask_) {
      const MatrixSource mask{binding_.inputs[3].floats() + mask_->at(task.item, task.head), mask_->strides[2],
                              mask_->strides[3]};
      copy_matrix(mask.from(queries.begin, block.begin).transposed(), block.size(), queries.size(), task.scratch,
                  width);
    } else if (has_later_keys) {
      std::fill_n(task.scratch, block.size() * width, 0.0F);
    }
    for (Index key = std::max(block.begin, first_query); has_later_keys && key < block.end; ++key) {
      std::fill_n(task.scratch + (key - block.begin) * width, key - first_query, -Activation::kUnbounded);
    }
    return mask_ || has_later_keys;
  }

  void run_task(const Task& task, Range panels) const {
    const auto panel = [&](Index i) { return panel_at(task, i - panels.begin, i); };
    for (Index i = panels.begin; i < panels.end; ++i) start(task, queries_of(i), panel(i));
    for (Index first = 0, end = keys_seen(panels.end - 1); first < end; first += block_keys_) {
      const Range tokens{first, std::min(first + block_keys_, end)};
      KeyBlock block = copy_block(task, tokens);
      for (Index i = panels.begin; i < panels.end; ++i) {
        block.count = std::min(tokens.end, keys_seen(i)) - first;
        if (block.count <= 0) continue;
        const QueryPanel queries = panel(i);
        attend(queries, block, task.scratch,
               write_mask(task, queries_of(i), {first, first + block.count}, queries.width));
      }
    }
    for (Index i = panels.begin; i < panels.end; ++i) {
      const QueryPanel done = panel(i);
      const Range queries = queries_of(i);
      finish_attending(done, value_features(), op_.zeroes_masked_rows && mask_);
      copy_matrix(MatrixSource{done.mixed, done.width}.transposed(), queries.size(), value_features(),
                  binding_.output.floats() + output_.at(task.item, task.head, queries.begin), output_.strides[2]);
    }
  }

  const Threads& threads_;
  Attention op_;
  CacheReader read_cache_;
  HeadView query_;
  HeadView key_;
  HeadView value_;
  HeadView output_;
  std::optional<HeadView> mask_;  // with keys for features
  Index lanes_;
  Index vectors_;  // of queries
  Index panels_;
  Index block_keys_;
  Index groups_ = 1;  // of panels
  Index thread_scratch_bytes_ = 0;
  Index first_position_ = 0;  // of the queries, among the keys
};

}  // namespace

KernelPtr prepare(const Attention& attention, const Request& request) {
  return std::make_unique<AttentionKernel>(attention, request);
}

KernelPtr prepare_over_cache(const Attention& attention, const Request& request, CacheReader read_cache) {
  return std::make_unique<AttentionKernel>(attention, request, std::move(read_cache));
}

}  // namespace ridge::simd
