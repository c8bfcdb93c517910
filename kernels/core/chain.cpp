#include "kernels/core/chain.h"

#include <numeric>

#include "kernels/runtime/workers.h"
#include "support/clock.h"

namespace ridge {
namespace {

const Slide& slide_of(const LineKernel& kernel) { return kernel.line_traits().value().down; }

}  // namespace

Chain::Chain(const std::vector<Link>& links, const Threads& threads) : threads_(threads), size_(links.size()) {
  for (Index worker = 0; worker < threads.count(); ++worker) {
    for (const Link& link : links) {
      const auto& kernel = dynamic_cast<const LineKernel&>(*link.kernel);
      Stage stage{&kernel, link.step, ImagePair(link.problem, kernel.binding()),
                  kernel.binding().scratch.as<std::byte>() + worker * kernel.line_traits().value().scratch_bytes};
      if (&link != links.data()) {
        LineBuffer& ring = stages_.back().images.output;
        ring.capacity = ring_lines(slide_of(kernel), link.step, stage.images.in.height);
        ring.data = ring.as<std::byte>() + worker * ring_bytes(ring.capacity, ring.line_bytes);
        stage.images.input = ring;
      }
      stages_.push_back(stage);
    }
  }
}

Index Chain::pieces(const ImageShape& output, Index step, Index threads) {
  return std::min(round_up(divide_up(output.height, step), threads / std::gcd(threads, output.batch)), output.height);
}

Range Chain::lines_read(const Slide& down, Range lines, Index height) {
  const Index begin = std::clamp(down.source(lines.begin), Index{0}, height);
  return {begin, std::clamp(down.source(lines.end - 1) + down.span(), begin, height)};
}

void Chain::run() {
  for (Stage& stage : stages_) stage.held = {};
  const Stage& last = stages_[size_ - 1];
  const ImageShape out = last.images.out;
  const Index count = pieces(out, last.step, threads_.count());
  for_each_with_worker(threads_, out.batch * count, [&](Index task, Index worker) {
    const Index start = task / count * out.height;
    produce(std::span(stages_).subspan(worker * size_, size_),
            Range{start, start + out.height}.piece(task % count, count));
  });
}

// Has the last of `stages` compute some lines of one image, and those before it whatever that needs.
void Chain::produce(std::span<Stage> stages, Range lines) const {
  Stage& stage = stages.back();
  const ImagePair& images = stage.images;
  for (Index first = lines.begin; first < lines.end; first += stage.step) {
    const Range own{first, std::min(first + stage.step, lines.end)};
    if (stages.size() > 1) {
      const Index y = first % images.out.height;
      const Range read = lines_read(slide_of(*stage.kernel), {y, y + own.size()}, images.in.height);
      const Range needed{images.image_start(first) + read.begin, images.image_start(first) + read.end};
      const bool continues = stage.held.contains(needed.begin);
      // A ring that keeps nothing starts again, so that its lines lie end to end.
      if (!continues) stage.images.input.first_line = stages.end()[-2].images.output.first_line = needed.begin;
      produce(stages.first(stages.size() - 1), {continues ? stage.held.end : needed.begin, needed.end});
      stage.held = {needed.begin, continues ? std::max(stage.held.end, needed.end) : needed.end};
    }
    const double start = timed_ ? monotonic_seconds() : 0;
    stage.kernel->run_lines(images, own, stage.scratch);
    if (timed_) stage.seconds += monotonic_seconds() - start;
  }
}

std::vector<double> Chain::run_timing_links() {
  for (Stage& stage : stages_) stage.seconds = 0;
  timed_ = true;
  const Stopwatch stopwatch;
  run();
  const double wall = stopwatch.seconds();
  timed_ = false;
  std::vector<double> seconds(size_);
  for (std::size_t i = 0; i < stages_.size(); ++i) seconds[i % size_] += stages_[i].seconds;
  const double busy = std::accumulate(seconds.begin(), seconds.end(), 0.0);
  for (double& link : seconds) link = busy > 0 ? link / busy * wall : 0;
  return seconds;
}

}  // namespace ridge
