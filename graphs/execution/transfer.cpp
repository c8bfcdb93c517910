#include "graphs/execution/transfer.h"

namespace ridge {

KernelPtr make_transfer(const Problem& problem, Layout layout, Device& device, bool upload) {
  KernelTraits traits = uniform_traits(upload ? "upload" : "download", problem, layout);
  traits.device = &device;
  const Index bytes = stored_elements(problem.output, layout) * problem.output_encoding().bytes();
  return make_kernel(traits, [upload, bytes](const Binding& buffers) {
    const Buffer& source = buffers.inputs[0];
    const Buffer& target = buffers.output;
    if (upload) {
      target.memory->upload(target.offset, std::span(static_cast<const std::byte*>(source.data), bytes));
    } else {
      source.memory->download(source.offset, std::span(static_cast<std::byte*>(target.data), bytes));
    }
  });
}

}  // namespace ridge
