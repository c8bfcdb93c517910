#pragma once

#include <span>
#include <vector>

#include "kernels/core/line_kernel.h"
#include "support/system/memory.h"

namespace ridge {

// Runs several layers depth-first: a few lines of each in turn, and not each whole layer before the next. A tensor
// between two links exists only as a ring of its latest lines, one ring for each thread, and so stays in that thread's
// cache. Threads do not meet between links. Where their shares of the image touch, both compute the lines that a
// window needs.
class Chain {
 public:
  struct Link {
    const Kernel* kernel;  // a LineKernel, already bound; all but the last are bound to their rings as outputs
    Problem problem;
    Index step;  // the most lines that it computes at a time
  };

  Chain(const std::vector<Link>& links, const Threads& threads);

  // The lines in the ring that a link reads, of an image of this height.
  static Index ring_lines(const Slide& down, Index step, Index height) {
    return std::min((step - 1) * down.stride + down.span(), height);
  }
  // The bytes of one thread's ring.
  static Index ring_bytes(Index lines, Index line_bytes) { return round_up(lines * line_bytes, kCacheLine); }
  // The pieces into which the last link's lines of each image are cut. Each is a task for a thread.
  static Index pieces(const ImageShape& output, Index step, Index threads);
  // The input lines of one image that some output lines read.
  static Range lines_read(const Slide& down, Range lines, Index height);

  std::size_t size() const { return size_; }

  // Allocates nothing.
  void run();
  // Runs, and gives each link's share of the time.
  std::vector<double> run_timing_links();

 private:
  // One worker's view of one link.
  struct alignas(kCacheLine) Stage {
    const LineKernel* kernel;
    Index step;
    ImagePair images;
    std::byte* scratch;
    Range held;  // the lines of its input that are in the ring
    double seconds = 0;
  };

  void produce(std::span<Stage> stages, Range lines) const;

  const Threads& threads_;
  std::size_t size_;
  std::vector<Stage> stages_;  // by worker, then link
  bool timed_ = false;
};

}  // namespace ridge
