#pragma once

#include <functional>
#include <memory>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "kernels/core/problem.h"
#include "kernels/runtime/optimisations.h"
#include "kernels/runtime/threads.h"

namespace ridge {

class Device;
class DeviceMemory;

// What a provider is given to prepare a kernel. Only the threads and the device outlive the call.
struct Request {
  const Problem& problem;
  const Parameters& parameters;
  const Threads& threads;
  // The layout in which each input arrives. A kernel that works in several layouts saves a conversion by following it.
  std::vector<Layout> arriving;
  Device* device = nullptr;
  std::string algorithm;  // the user's preference, if any
  Optimisations optimisations;
};

// What a kernel asks of the plan, and what it allows.
struct KernelTraits {
  std::string algorithm;
  std::vector<Layout> inputs;
  Layout output = Layout::channels_first;  // of all its outputs
  bool strided = false;           // it honours Buffer::pixel_stride, so it can write straight into a concatenation
  std::optional<Index> in_place;  // an input whose memory the output may take over
  Index scratch_bytes = 0;
  Device* device = nullptr;  // whose memory holds its tensors and scratch; null for the host's
  // For an algorithm that changes the amount of work, such as Winograd: its real multiply-adds and number of weights.
  struct Transformed {
    Index macs;
    Index weights;
  };
  std::optional<Transformed> transformed;
  std::optional<Index> weight_bytes;  // of each packed weight, if not those of the problem's precision
  std::string remark;                 // a caveat on its arithmetic or its data, which reports show
  std::set<std::size_t> packed;       // the constant inputs that it has copied, whose buffers then hold nothing
  Index state_bytes = 0;              // of host memory that is its own from run to run, such as a key-value cache
};

// Traits for a kernel whose tensors all have one layout.
inline KernelTraits uniform_traits(std::string algorithm, const Problem& problem, Layout layout) {
  return {std::move(algorithm), std::vector(problem.inputs.size(), layout), layout};
}

// The same, for one that honours pixel strides.
inline KernelTraits strided_traits(std::string algorithm, const Problem& problem,
                                   Layout layout = Layout::channels_last) {
  KernelTraits traits = uniform_traits(std::move(algorithm), problem, layout);
  traits.strided = true;
  return traits;
}

// For a kernel that works in either layout: channels-first if every input already is, else channels-last.
inline Layout convenient_layout(const Request& request) {
  const bool channels_first =
      std::ranges::count(request.arriving, Layout::channels_first) == std::ssize(request.arriving);
  return channels_first ? Layout::channels_first : Layout::channels_last;
}

// Libraries may read this far past a buffer's end, though never write there.
inline constexpr Index kReadableSlack = 64;

struct Buffer {
  void* data = nullptr;
  // In `channels_last`, the elements from one pixel to the next: the channels, or more for a `strided` kernel.
  Index pixel_stride = 0;
  // On a device these replace `data`. The offset is in bytes.
  DeviceMemory* memory = nullptr;
  Index offset = 0;

  template <class Element>
  Element* as() const {
    return static_cast<Element*>(data);
  }
  float* floats() const { return as<float>(); }
};

struct Binding {
  std::vector<Buffer> inputs;
  Buffer output;   // the first
  Buffer scratch;  // aligned to a cache line; other kernels use it between runs
  std::vector<Buffer> more_outputs;
  Buffer state;  // aligned to a cache line, and zeroed before the first run
  // In a language model, where the tokens of the next run stand in their sequence. They are the first rows of each
  // tensor that has a row for each token, and a kernel may leave the other rows alone.
  std::optional<Range> positions;

  // For a tensor of `rows`. Without positions, a run takes them all, from the start of the sequence.
  Range positions_of(Index rows) const { return positions.value_or(Range{0, rows}); }
  Index rows_in_use(Index rows) const { return std::min(rows, positions_of(rows).size()); }

  Buffer& output_at(std::size_t index) { return index == 0 ? output : more_outputs[index - 1]; }
  const Buffer& output_at(std::size_t index) const { return index == 0 ? output : more_outputs[index - 1]; }
};

// A problem made ready to run: its weights are packed and its algorithm is chosen.
class Kernel {
 public:
  Kernel() = default;
  Kernel(const Kernel&) = delete;
  Kernel& operator=(const Kernel&) = delete;
  virtual ~Kernel() = default;

  const KernelTraits& traits() const { return traits_; }

  // Called once, when memory has been planned. It may allocate.
  void bind(Binding binding) {
    binding_ = std::move(binding);
    on_bind();
  }

  // For the runs from now on. Nothing is packed or planned again.
  void set_positions(Range positions) { binding_.positions = positions; }

  // Does the work, or on a device queues it, and allocates nothing.
  virtual void run() = 0;

  // The kernels that do its work, in the order in which they run: itself, unless it only wraps others.
  virtual std::vector<const Kernel*> parts() const { return {this}; }

 protected:
  virtual void on_bind() {}

  KernelTraits traits_;
  Binding binding_;
};

using KernelPtr = std::unique_ptr<Kernel>;

// A kernel that is only a function of its buffers.
inline KernelPtr make_kernel(KernelTraits traits, std::function<void(const Binding&)> body) {
  struct FunctionKernel : Kernel {
    FunctionKernel(KernelTraits given, std::function<void(const Binding&)> work) : function(std::move(work)) {
      traits_ = std::move(given);
    }
    void run() override { function(binding_); }
    std::function<void(const Binding&)> function;
  };
  return std::make_unique<FunctionKernel>(std::move(traits), std::move(body));
}

}  // namespace ridge
