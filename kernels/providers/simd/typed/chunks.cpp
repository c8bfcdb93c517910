#include "kernels/providers/simd/typed/chunks.h"

#include "kernels/providers/simd/typed/movement.h"

namespace ridge::simd {
namespace {

// Tensors are numbered with the sources first.
constexpr std::size_t kTarget = kMostChunkSources;
using PerTensor = std::array<Index, kTarget + 1>;

// One loop of the nest.
struct Level {
  Index count;
  PerTensor steps;
  Index in_chunk = 1;  // how much of it a chunk spans
  Index chunks = 1;
};

// Innermost first, and at least two. A Loop has two sources, so the last input has loops of its own as well. Those may
// be merged in other places, and a level ends wherever a loop of either list does.
std::vector<Level> list_levels(Problem problem, Layout layout, const Binding& buffers) {
  std::vector<Loop> of_first_two = elementwise_loops(problem, layout, buffers);
  problem.inputs.erase(problem.inputs.begin(), problem.inputs.end() - 1);
  std::vector<Loop> of_last = elementwise_loops(problem, layout, {{buffers.inputs.back()}, buffers.output});
  std::vector<Level> levels;
  while (!of_first_two.empty() && !of_last.empty()) {
    const Loop both = of_first_two.back();
    const Index count = std::min(both.count, of_last.back().count);
    levels.push_back({count, {both.first, both.second, of_last.back().first, both.target}});
    for (std::vector<Loop>* loops : {&of_first_two, &of_last}) {
      Loop& rest = loops->back();
      rest = {rest.count / count, rest.target * count, rest.first * count, rest.second * count};
      if (rest.count == 1) loops->pop_back();
    }
  }
  return levels;
}

// A chunk is a part of the innermost loop or, where that is short, several rows of it.
class ChunkKernel : public Kernel {
 public:
  ChunkKernel(const Request& request, std::function<void(const Chunk&)> function)
      : threads_(request.threads), problem_(request.problem), function_(std::move(function)) {
    traits_ = strided_traits("elementwise", problem_, convenient_layout(request));
    for (std::size_t i = 0; i < problem_.inputs.size(); ++i) bytes_.at(i) = problem_.input_encoding(i).bytes();
    bytes_[kTarget] = problem_.output_encoding().bytes();
  }

  void run() override {
    threads_.for_ranges(chunks_, levels_[0].in_chunk * levels_[1].in_chunk, [&](Range own) {
      for (Index chunk = own.begin; chunk < own.end; ++chunk) run_chunk(locate(chunk));
    });
  }

 private:
  struct Place {
    PerTensor offsets;
    Index columns;
    Index rows;
  };

  void on_bind() override {
    levels_ = list_levels(problem_, traits_.output, binding_);
    levels_[0].in_chunk = std::min(levels_[0].count, kChunkLength);
    levels_[1].in_chunk = std::min(levels_[1].count, kChunkLength / levels_[0].in_chunk);
    chunks_ = 1;
    for (Level& level : levels_) {
      level.chunks = divide_up(level.count, level.in_chunk);
      chunks_ *= level.chunks;
    }
  }

  Place locate(Index chunk) const {
    Place place{};
    for (std::size_t depth = 0; depth < levels_.size(); ++depth) {
      const Level& level = levels_[depth];
      const Index start = chunk % level.chunks * level.in_chunk;
      chunk /= level.chunks;
      if (depth < 2) (depth == 0 ? place.columns : place.rows) = std::min(level.in_chunk, level.count - start);
      for (std::size_t tensor = 0; tensor <= kTarget; ++tensor) place.offsets[tensor] += start * level.steps[tensor];
    }
    return place;
  }

  bool is_dense(const Place& place, std::size_t tensor) const {
    return levels_[0].steps[tensor] == 1 && (place.rows == 1 || levels_[1].steps[tensor] == place.columns);
  }

  void run_chunk(const Place& place) const {
    std::array<ChunkBuffer, kTarget + 1> buffers;
    std::byte* target = binding_.output.as<std::byte>() + place.offsets[kTarget] * bytes_[kTarget];
    Chunk chunk{place.rows * place.columns, is_dense(place, kTarget) ? target : buffers[kTarget].bytes.data()};
    for (std::size_t i = 0; i < binding_.inputs.size(); ++i) {
      chunk.sources[i] = binding_.inputs[i].as<std::byte>() + place.offsets[i] * bytes_[i];
      if (is_dense(place, i)) continue;
      const Loop row{place.columns, 1, levels_[0].steps[i]};
      copy_elements(bytes_[i], {place.rows, place.columns, levels_[1].steps[i]}, {&row, 1}, chunk.sources[i],
                    buffers[i].bytes.data());
      chunk.sources[i] = buffers[i].bytes.data();
    }
    function_(chunk);
    if (chunk.target == target) return;
    const Loop row{place.columns, levels_[0].steps[kTarget], 1};
    copy_elements(bytes_[kTarget], {place.rows, levels_[1].steps[kTarget], place.columns}, {&row, 1}, chunk.target,
                  target);
  }

  const Threads& threads_;
  Problem problem_;
  std::function<void(const Chunk&)> function_;
  PerTensor bytes_{};  // of an element
  std::vector<Level> levels_;
  Index chunks_ = 0;
};

}  // namespace

KernelPtr make_chunk_kernel(const Request& request, std::function<void(const Chunk&)> function) {
  return std::make_unique<ChunkKernel>(request, std::move(function));
}

}  // namespace ridge::simd
