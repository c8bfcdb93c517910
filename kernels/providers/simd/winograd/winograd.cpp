// Convolution by Winograd's algorithm, in the loop nest of transformed.h.
#include "kernels/providers/simd/winograd/winograd.h"
#include "kernels/providers/simd/winograd/filters.h"
#include "kernels/providers/simd/winograd/phases.h"
#include "kernels/providers/simd/winograd/transformed_kernel.h"
#include "kernels/providers/simd/winograd/transforms.h"

namespace ridge::simd {
namespace {

class WinogradKernel : public TransformedKernel {
 public:
  WinogradKernel(const Request& request, WinogradGeometry form, const std::string& name, BlockSize size)
      : TransformedKernel(request, name,
                          {form.patches(), form.points(), form.input.channels, form.output.channels, form.groups},
                          size),
        form_(std::move(form)),
        record_bytes_(traits_.scratch_bytes) {
    const Window& window = std::get<Conv>(request.problem.op).window;
    weights_ = transform_filters(form_, window, request.parameters.weights.value(), panels_);
    if (form_.gathers_phases) {
      const ImageShape image(request.problem.inputs[0]);
      if (request.arriving[0] == Layout::channels_first && image.channels < vector_lanes())
        traits_.inputs[0] = Layout::channels_first;
      phases_ = {window, image, traits_.inputs[0], form_.input};
      traits_.scratch_bytes += form_.input.pixels() * form_.input.channels * kFloatBytes;
    }
  }

  void run() override {
    if (phases_) gather_phases(*phases_);
    TransformedKernel::run();
  }

 private:
  Buffer gathered() const { return {binding_.scratch.floats() + record_bytes_ / kFloatBytes, form_.input.channels}; }

  void gather_phases(const Phases& phases) const {
    const ImageShape& shape = phases.gathered;
    threads_.for_ranges(shape.batch * shape.height, shape.width * shape.channels,
                        [&](Range lines) { phases.gather(binding_.inputs[0], lines, gathered().floats()); });
  }

  void transform_input_tiles(Range patches, const TransformedTiles& records) const override {
    transform_inputs(form_, patches, phases_ ? gathered() : binding_.inputs[0], records);
  }

  void transform_output_tiles(Range patches, const TransformedTiles& records,
                              const OutputEpilogue& epilogue) const override {
    transform_outputs(form_, patches, records, epilogue, binding_.output);
  }

  WinogradGeometry form_;
  Index record_bytes_;  // in the scratch, the gathered phases come after these
  std::optional<Phases> phases_;
};

}  // namespace

KernelPtr prepare_winograd(const Request& request, WinogradGeometry form, const std::string& name, BlockSize size) {
  return std::make_unique<WinogradKernel>(request, std::move(form), name, size);
}

}  // namespace ridge::simd
