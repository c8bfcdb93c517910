#pragma once

#include <optional>

#include "kernels/core/kernel.h"

// A line is one row of pixels of a channels-last tensor. Lines are numbered through all the images of the batch.
namespace ridge {

// A whole tensor, or a ring buffer that holds only its latest lines.
struct LineBuffer : Buffer {
  Index line_bytes = 0;
  Index capacity = 1;    // in lines
  Index first_line = 0;  // one that lies at the start of the memory

  template <class Element = float>
  Element* line(Index number) const {
    return reinterpret_cast<Element*>(as<std::byte>() + (number - first_line) % capacity * line_bytes);
  }
  // How many lines lie end to end in memory, from this one on.
  Index unbroken_from(Index number) const { return capacity - (number - first_line) % capacity; }
};

// A kernel's first input and its output.
struct ImagePair {
  ImagePair(const Problem& problem, const Binding& buffers)
      : in(problem.inputs[0]),
        out(problem.output),
        input(whole(buffers.inputs[0], in, problem.input_encoding(0))),
        output(whole(buffers.output, out, problem.output_encoding())) {}

  Index lines() const { return out.batch * out.height; }
  // The first line of the input image that an output line comes from.
  Index image_start(Index line) const { return line / out.height * in.height; }

  ImageShape in;
  ImageShape out;
  LineBuffer input;
  LineBuffer output;

 private:
  static LineBuffer whole(const Buffer& buffer, const ImageShape& shape, const Encoding& encoding) {
    return {buffer, shape.width * buffer.pixel_stride * encoding.bytes(), shape.batch * shape.height};
  }
};

// A kernel that can compute any lines of its output by themselves, and so can be a link of a Chain (chain.h).
class LineKernel : public Kernel {
 public:
  struct LineTraits {
    Slide down;               // which input lines an output line reads
    bool reads_ring = true;   // whether its first input may be a ring
    Index scratch_bytes = 0;  // of each worker; KernelTraits::scratch_bytes has room for one on each thread
  };

  // Empty if it cannot run this problem by lines.
  const std::optional<LineTraits>& line_traits() const { return line_traits_; }
  const Binding& binding() const { return binding_; }

  // Computes some lines of one image, on the calling thread. `images` takes the place of its first input and its
  // output.
  virtual void run_lines(const ImagePair& images, Range lines, std::byte* scratch) const = 0;

 protected:
  std::optional<LineTraits> line_traits_;
};

// Null for a kernel that cannot be a link.
inline const LineKernel::LineTraits* line_traits_of(const Kernel& kernel) {
  const auto* by_lines = dynamic_cast<const LineKernel*>(&kernel);
  if (by_lines == nullptr) return nullptr;
  const std::optional<LineKernel::LineTraits>& traits = by_lines->line_traits();
  return traits ? &*traits : nullptr;
}

}  // namespace ridge
