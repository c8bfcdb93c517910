// Convolution by Winograd's algorithm, in the loop nest of transformed_kernel.h.
#include "kernels/providers/simd/winograd/winograd.h"
#include "kernels/providers/simd/winograd/filters.h"
#include "kernels/providers/simd/winograd/phases.h"
#include "kernels/providers/simd/winograd/transformed_kernel.h"
#include "kernels/providers/simd/winograd/transforms.h"

namespace ridge::simd {
namespace {

class WinogradKernel : public TransformedKernel {
 public:
  WinogradKernel(const Request& request, WinogradGeometry geometry, const std::string& name, BlockSize size)
      : TransformedKernel(
            request, name,
            {geometry.patches(), geometry.points(), geometry.input.channels, geometry.output.channels, geometry.groups},
            size),
        geometry_(std::move(geometry)),
        transformed_bytes_(traits_.scratch_bytes) {
    const Window& window = std::get<Conv>(request.problem.op).window;
    set_weights(transform_filters(geometry_, window, request.parameters.weights.value(), panels_));
    if (geometry_.gathers_phases) {
      const ImageShape image(request.problem.inputs[0]);
      if (request.arriving[0] == Layout::channels_first && image.channels < vector_lanes())
        traits_.inputs[0] = Layout::channels_first;
      phases_ = {window, image, traits_.inputs[0], geometry_.input};
      traits_.scratch_bytes += geometry_.input.pixels() * geometry_.input.channels * kFloatBytes;
    }
  }

  void run() override {
    if (phases_) gather_phases(*phases_);
    TransformedKernel::run();
  }

 private:
  Buffer gathered() const {
    return {binding_.scratch.floats() + transformed_bytes_ / kFloatBytes, geometry_.input.channels};
  }

  void gather_phases(const Phases& phases) const {
    const ImageShape& shape = phases.gathered;
    threads_.for_ranges(shape.batch * shape.height, shape.width * shape.channels,
                        [&](Range lines) { phases.gather(binding_.inputs[0], lines, gathered().floats()); });
  }

  void transform_input_tiles(Range patches, const TransformedTiles& transformed) const override {
    transform_inputs(geometry_, patches, phases_ ? gathered() : binding_.inputs[0], transformed);
  }

  void transform_output_tiles(Range patches, const TransformedTiles& transformed,
                              const OutputEpilogue& epilogue) const override {
    transform_outputs(geometry_, patches, transformed, epilogue, binding_.output);
  }

  void apply_extra_post_ops(Range patches) const override {
    const ImageShape& out = geometry_.output;
    for (Index i = patches.begin; i < patches.end; ++i) {
      const Patch patch = geometry_.patch(i);
      for (Index y = 0; y < patch.down.outputs; ++y) {
        const Index line = patch.item * out.height + patch.down.first_output + y * geometry_.axes[0].dilation;
        const Index first = line * out.width + patch.across.first_output;
        extra_post_ops_.apply(binding_, {first, patch.across.outputs, geometry_.axes[1].dilation}, {0, out.channels});
      }
    }
  }

  WinogradGeometry geometry_;
  Index transformed_bytes_;  // of the transformed tiles; the gathered phases follow them in the scratch
  std::optional<Phases> phases_;
};

}  // namespace

KernelPtr prepare_winograd(const Request& request, WinogradGeometry geometry, const std::string& name, BlockSize size) {
  return std::make_unique<WinogradKernel>(request, std::move(geometry), name, size);
}

}  // namespace ridge::simd
