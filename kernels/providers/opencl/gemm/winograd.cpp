#include "kernels/providers/opencl/gemm/winograd.h"

#include <algorithm>
#include <memory>

#include <numeric>
#include "kernels/core/winograd_points.h"
#include "kernels/providers/opencl/gemm/tiled_gemm.h"
#include "support/system/memory.h"

namespace ridge::opencl {
namespace {

static_assert(pair_point(4, 0) == 1 && pair_point(6, 0) == NEAR_POINT && pair_point(6, 1) == FAR_POINT);

// One of the two transforms.
struct Transform {
  Program& program;
  Tiles tiles;
  Index tasks;
};

}  // namespace

Winograd::Winograd(const GemmShape& conv, std::array<Index, 2> points)
    : conv_(conv),
      points_(points),
      gemm_(GemmShape::of_matrices(conv.in.batch * tiles(0) * tiles(1), conv.in.channels, conv.out.channels,
                                   points[0] * points[1])) {}

std::optional<Winograd> Winograd::of(const GemmShape& conv, std::string_view algorithm, const DeviceInfo& device) {
  constexpr Index kMostScratchBytes = Index{512} << 20;
  if (!algorithm.starts_with("winograd") || conv.groups > 1 || conv.arithmetic.per_word > 1) return std::nullopt;
  const std::array<Index, 2> points = {algorithm == "winograd4" ? 6 : 4, algorithm == "winograd2" ? 4 : 6};
  const Index taps = conv.window[0].kernel;
  const auto suits = [&](const Slide& slide) { return slide.kernel == taps && slide.stride * slide.dilation == 1; };
  if (taps < 3 || taps >= points[0] || !std::ranges::all_of(conv.window, suits)) return std::nullopt;
  const Winograd made(conv, points);
  const Index floats = made.transformed_floats(conv.in.channels) + made.transformed_floats(conv.out.channels);
  if (floats * kFloatBytes > std::min(device.max_buffer_bytes / 2, kMostScratchBytes)) return std::nullopt;
  return made;
}

// An odd number of cache lines keeps the points of a tile in different sets of a cache.
Index Winograd::point_step(Index channels) const { return round_up(gemm_.rows() * channels, 16) | 16; }

double Winograd::transform_cost(const Costs& costs) const {
  const Index floats = transformed_floats(conv_.in.channels) + transformed_floats(conv_.out.channels);
  return 2 * costs.launch + costs.passed_float * static_cast<double>(floats);
}

// As [points * outputs, inputs].
Constant Winograd::transformed_weights(const Constant& weights) const {
  const int taps = static_cast<int>(conv_.window[0].kernel);
  const Index filters = conv_.out.channels * conv_.in.channels;
  const auto source = [points = points_, taps, filters, plain = std::make_shared<std::vector<float>>(weights.values())](
                          Index first, std::span<float> values) {
    const auto factor = [&](Index count, Index point, int tap) {
      return filter_factor(static_cast<int>(count), taps, static_cast<int>(point), tap);
    };
    for (std::vector<double> factors; !values.empty(); factors.clear()) {
      const Index point = first / filters;
      for (int tap = 0; tap < taps * taps; ++tap) {
        factors.push_back(factor(points[0], point / points[1], tap / taps) *
                          factor(points[1], point % points[1], tap % taps));
      }
      const Index count = std::min(filters - first % filters, std::ssize(values));
      const float* filter = plain->data() + first % filters * std::ssize(factors);
      for (float& value : values.first(count)) {
        value = static_cast<float>(std::inner_product(factors.begin(), factors.end(), filter, 0.0));
        filter += factors.size();
      }
      values = values.subspan(count);
      first += count;
    }
  };
  return Constant({gemm_.groups * conv_.out.channels, conv_.in.channels}, source);
}

KernelPlan Winograd::plan(const Request& request, const KernelVariant& variant, const Tiling& tiling) const {
  Session& session = session_of(request);
  const Formats formats(request);
  const auto make_transform = [&](ProgramSpec spec, const ImageShape& image, const Window& window) {
    // A GPU has the registers for a tile of only two lanes.
    spec.width = variant.gpu ? std::min(image.channels, Index{2}) : variant.register_width;
    while (spec.width > image.channels) spec.width /= 2;
    spec.group = variant.group();
    spec.defines.insert({{"DOWN", points_[0]}, {"ACROSS", points_[1]}, {"TAPS", conv_.window[0].kernel}});
    const Index vectors = divide_up(image.channels, spec.width);
    const Index task_vectors = variant.gpu ? 1 : vectors;
    return Transform{session.programs().get(spec),
                     {axis_of(window[0], image.height, tiles(0)), axis_of(window[1], image.width, tiles(1)),
                      image.channels, point_step(image.channels), task_vectors},
                     gemm_.rows() * vectors / task_vectors};
  };
  const auto slide = [&](int axis, Index pad) {
    return Slide{points_[axis], outputs(axis), 1, pad, pad + points_[axis]};
  };
  const Transform inward =
      make_transform(with_tensors({"winograd_inputs"}, {{"output", Format()}, {"input", formats.input(0)}}), conv_.in,
                     {slide(0, conv_.window[0].pad_before), slide(1, conv_.window[1].pad_before)});
  const Transform outward = make_transform(
      with_tensors(
          {.name = "winograd_outputs",
           .defines = {{"ACTIVATION", activation_option(formats.post_ops, session.info())}}},
          {{"output", formats.output}, {"input", Format()}, {"residual", formats.input(1)}, {"bias", Format()}}),
      conv_.out, {slide(0, 0), slide(1, 0)});
  const TiledGemm gemm(
      session, gemm_, tiling, {},
      TiledGemm::regular_groups(gemm_, tiling, point_step(conv_.out.channels), point_step(conv_.in.channels)));
  const Constant transformed = transformed_weights(request.parameters.weights.value());
  const std::vector<Panels> weights = upload_panels(session, gemm_, tiling, {transformed});
  const std::vector<float> bias_values = request.parameters.bias_values();
  const std::shared_ptr<Memory> bias = session.make_constant(std::as_bytes(std::span(bias_values)));

  const Index input_bytes = transformed_floats(conv_.in.channels) * kFloatBytes;
  const Index both_bytes = input_bytes + transformed_floats(conv_.out.channels) * kFloatBytes;
  KernelTraits traits = strided_traits("", request.problem);
  traits.scratch_bytes = both_bytes + gemm.scratch_bytes();
  traits.transformed = {gemm_.rows() * transformed.size(), transformed.size()};
  traits.weight_bytes = kFloatBytes;
  return {traits, [=, &session](const Binding& buffers) {
            const Buffer& inputs = buffers.scratch;
            const Buffer products = advanced(inputs, input_bytes);
            Launches launches;
            launches.emplace_back(session, inward.program, inward.tasks, Format().at(inputs),
                                  formats.input_at(buffers, 0), inward.tiles);
            gemm.add_launches(launches, {products, inputs, inputs, advanced(inputs, both_bytes)}, weights);
            launches.emplace_back(session, outward.program, outward.tasks, formats.output.at(buffers.output),
                                  Format().at(products), outward.tiles, formats.input_at(buffers, 1),
                                  Format().at({.memory = bias.get()}), formats.post_ops);
            return launches;
          }};
}

}  // namespace ridge::opencl
