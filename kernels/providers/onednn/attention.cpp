// oneDNN has no primitive for attention. Each thread takes a block of one head's queries through a matmul, a softmax
// and a matmul, so that the scores stay in its cache. The primitives run on that thread alone, and read the heads where
// they lie.
#include "kernels/providers/onednn/attention.h"

#include <algorithm>
#include <cmath>
#include <initializer_list>
#include <vector>

#include "kernels/providers/onednn/primitive.h"

namespace ridge::onednn {
namespace {

// A primitive that is given other buffers each time. One thread may use it at a time.
class Call {
 public:
  Call(const dnnl::primitive_desc_base& descriptor, std::vector<int> ids)
      : stream_(cpu_engine()),
        primitive_(descriptor.get()),
        scratch_bytes_(static_cast<Index>(descriptor.scratchpad_desc().get_size())) {
    if (scratch_bytes_ > 0) ids.push_back(DNNL_ARG_SCRATCHPAD);
    for (const int id : ids) {
      memories_.emplace_back(descriptor.query_md(dnnl::query::exec_arg_md, id), cpu_engine(), nullptr);
      arguments_.push_back({id, memories_.back().get()});
    }
  }

  Index scratch_bytes() const { return scratch_bytes_; }

  // `buffers` are in the order of the ids.
  void run(std::initializer_list<float*> buffers, std::byte* scratch) {
    for (std::size_t i = 0; i < buffers.size(); ++i) memories_[i].set_data_handle(buffers.begin()[i]);
    if (scratch_bytes_ > 0) memories_.back().set_data_handle(scratch);
    execute(primitive_, stream_, arguments_);
  }

 private:
  dnnl::stream stream_;
  dnnl::primitive primitive_;
  Index scratch_bytes_;
  std::vector<dnnl::memory> memories_;
  std::vector<dnnl_exec_arg_t> arguments_;
};

// The first `tokens` of a head, as a matrix with a row for each, or a column if it is `transposed`.
Description describe_tokens(const HeadView& view, Index tokens, bool transposed = false) {
  const Index features = view.shape[3];
  const Index stride = tokens > 1 ? view.strides[2] : features;
  if (transposed) return {Shape{features, tokens}, DnnlType::f32, Shape{1, stride}};
  return {Shape{tokens, features}, DnnlType::f32, Shape{stride, 1}};
}

// The scale, and a sum with the mask that the scores then start as. oneDNN's GEMM does both at no cost.
dnnl::primitive_attr score_attributes(float scale, bool masked) {
  dnnl::primitive_attr attributes = make_attributes({});
  dnnl::post_ops steps;
  scale_result(attributes, steps, scale);
  if (masked) steps.append_sum();
  attributes.set_post_ops(steps);
  return attributes;
}

// Each block packs the keys again, so blocks are large, and are cut further only to share them out evenly.
Index count_blocks(Index heads, Index queries, Index threads) {
  constexpr Index kMostQueries = 256;
  constexpr Index kLeastQueries = 32;
  Index blocks = divide_up(queries, kMostQueries);
  while (heads * blocks % threads != 0 && queries / (blocks + 1) >= kLeastQueries) ++blocks;
  return blocks;
}

class AttentionKernel : public Kernel {
 public:
  AttentionKernel(const Attention& attention, const Request& request)
      : threads_(request.threads),
        attention_(attention),
        query_(attention.input_view(request.problem.inputs, 0)),
        key_(attention.input_view(request.problem.inputs, 1)),
        value_(attention.input_view(request.problem.inputs, 2)),
        output_(attention.output_view(request.problem.inputs)),
        heads_(query_.shape[0] * attention.heads) {
    const Problem& problem = request.problem;
    if (problem.inputs.size() > 3) {
      mask_strides_ = dense_strides(problem.inputs[3]);
      for (std::size_t axis = 0; axis < 4; ++axis) mask_strides_[axis] *= problem.inputs[3][axis] > 1 ? 1 : 0;
    }
    const Index count = count_blocks(heads_, query_.shape[2], threads_.count());
    blocks_.resize(std::min(threads_.count(), heads_ * count));
    use_threads(1);
    for (std::vector<Block>& own : blocks_) {
      for (Index i = 0; i < count; ++i) own.push_back(make_block(Range{0, query_.shape[2]}.piece(i, count)));
    }
    Index scores = 0;
    Index scratchpad_bytes = 0;
    for (const Block& block : blocks_[0]) {
      scores += block.queries.size() * block.keys;
      score_bytes_ = std::max(score_bytes_, round_up(block.queries.size() * block.keys * kFloatBytes, kCacheLine));
      scratchpad_bytes = std::max(
          {scratchpad_bytes, block.score.scratch_bytes(), block.softmax.scratch_bytes(), block.mix.scratch_bytes()});
    }
    thread_bytes_ = score_bytes_ + round_up(scratchpad_bytes, kCacheLine);
    traits_ = uniform_traits("matmul, softmax, matmul", problem, Layout::channels_first);
    traits_.scratch_bytes = std::ssize(blocks_) * thread_bytes_;
    traits_.transformed = {heads_ * scores * (query_.shape[3] + value_.shape[3]), 0};
  }

  void run() override {
    keep_threads(1);
    const Index count = std::ssize(blocks_[0]);
    threads_.for_each(std::ssize(blocks_), [&](Index thread) {
      const Range own = Range{0, heads_ * count}.piece(thread, std::ssize(blocks_));
      for (Index task = own.begin; task < own.end; ++task) {
        attend(blocks_[thread][task % count], task / count / attention_.heads, task / count % attention_.heads,
               binding_.scratch.as<std::byte>() + thread * thread_bytes_);
      }
    });
  }

 private:
  struct Block {
    Range queries;
    Index keys;  // those that any of its queries sees
    Call score;
    Call softmax;
    Call mix;
  };

  bool has_mask() const { return !mask_strides_.empty(); }
  bool is_masked() const { return has_mask() || attention_.causal; }
  Index keys_seen(Index query) const { return attention_.causal ? std::min(query + 1, key_.shape[2]) : key_.shape[2]; }

  Block make_block(Range queries) const {
    const Index keys = keys_seen(queries.end - 1);
    const Description scores = describe({queries.size(), keys}, Layout::channels_first);
    const auto score = describe_primitive<dnnl::matmul>(score_attributes(attention_.scale, is_masked()),
                                                        describe_tokens(query_, queries.size()),
                                                        describe_tokens(key_, keys, true), scores);
    const auto mix = describe_primitive<dnnl::matmul>(make_attributes({}), scores, describe_tokens(value_, keys),
                                                      describe_tokens(output_, queries.size()));
    const std::vector<int> operands = {DNNL_ARG_SRC, DNNL_ARG_WEIGHTS, DNNL_ARG_DST};
    return {queries, keys, Call(score, operands),
            Call(describe_softmax({queries.size(), keys}, DnnlType::f32), {DNNL_ARG_SRC, DNNL_ARG_DST}),
            Call(mix, operands)};
  }

  void write_mask(const Block& block, Index item, Index head, float* row) const {
    static constexpr float kNoMask = 0;
    for (Index query = block.queries.begin; query < block.queries.end; ++query, row += block.keys) {
      const float* mask = &kNoMask;
      if (has_mask()) {
        mask =
            binding_.inputs[3].floats() + item * mask_strides_[0] + head * mask_strides_[1] + query * mask_strides_[2];
      }
      const Index seen = keys_seen(query);
      float* const hidden =
          has_mask() && mask_strides_[3] != 0 ? std::copy_n(mask, seen, row) : std::fill_n(row, seen, *mask);
      std::fill(hidden, row + block.keys, -HUGE_VALF);
    }
  }

  void attend(Block& block, Index item, Index head, std::byte* scratch) const {
    const auto tokens = [&](const Buffer& buffer, const HeadView& view, Index first) {
      return buffer.floats() + view.at(item, head / (attention_.heads / view.shape[1]), first);
    };
    auto* const scores = reinterpret_cast<float*>(scratch);
    std::byte* const scratchpad = scratch + score_bytes_;
    if (is_masked()) write_mask(block, item, head, scores);
    block.score.run(
        {tokens(binding_.inputs[0], query_, block.queries.begin), tokens(binding_.inputs[1], key_, 0), scores},
        scratchpad);
    block.softmax.run({scores, scores}, scratchpad);
    for (Index row = 0; attention_.zeroes_masked_rows && has_mask() && row < block.queries.size(); ++row) {
      if (std::isnan(scores[row * block.keys])) std::fill_n(scores + row * block.keys, block.keys, 0.0F);
    }
    block.mix.run(
        {scores, tokens(binding_.inputs[2], value_, 0), tokens(binding_.output, output_, block.queries.begin)},
        scratchpad);
  }

  const Threads& threads_;
  Attention attention_;
  HeadView query_;
  HeadView key_;
  HeadView value_;
  HeadView output_;
  Index heads_;                             // of the whole batch
  Shape mask_strides_;                      // 0 along an axis on which it is broadcast
  std::vector<std::vector<Block>> blocks_;  // each thread's own calls for each block of queries
  Index score_bytes_ = 0;
  Index thread_bytes_ = 0;
};

}  // namespace

KernelPtr prepare_attention(const Attention& attention, const Request& request) {
  return std::make_unique<AttentionKernel>(attention, request);
}

}  // namespace ridge::onednn
