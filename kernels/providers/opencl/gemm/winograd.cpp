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
  template <class... More>
  Launch launch(Session& session, Range own, const Operand& output, const Operand& input, const More&... more) const {
    Tiles round = tiles;
    round.first = own.begin;
    return {session, program, own.size() * tile_tasks, output, input, round, more...};
  }

  Program& program;
  Tiles tiles;
  Index tile_tasks;
};

}  // namespace

Winograd::Winograd(const GemmShape& conv, std::array<Index, 2> points, Index most_bytes)
    : conv_(conv),
      points_(points),
      gemm_(GemmShape::of_matrices(1, conv.in.channels, conv.out.channels, points[0] * points[1])) {
  const Index tile_bytes = gemm_.groups * (conv.in.channels + conv.out.channels) * kFloatBytes;
  const Index rounds = divide_up(all_tiles(), std::max(most_bytes / tile_bytes, Index{1}));
  gemm_.in.batch = gemm_.out.batch = divide_up(all_tiles(), rounds);
}

std::optional<Winograd> Winograd::of(const GemmShape& conv, std::string_view algorithm, const KernelVariant& variant,
                                     const DeviceInfo& device) {
  if (!algorithm.starts_with("winograd") || conv.groups > 1 || conv.arithmetic.per_word > 1) return std::nullopt;
  const std::array<Index, 2> points = {algorithm == "winograd4" ? 6 : 4, algorithm == "winograd2" ? 4 : 6};
  const Index taps = conv.window[0].kernel;
  const auto suits = [&](const Slide& slide) { return slide.kernel == taps && slide.stride * slide.dilation == 1; };
  if (taps < 3 || taps >= points[0] || !std::ranges::all_of(conv.window, suits)) return std::nullopt;
  // A round should fill the device, and repay reading the weights again.
  const Index weight_bytes = points[0] * points[1] * conv.in.channels * conv.out.channels * kFloatBytes;
  const Index busy_bytes = device.compute_units * (variant.gpu ? Index{1} << 20 : Index{2} << 20);
  return Winograd(conv, points, std::min(std::max(busy_bytes, weight_bytes / 2), device.max_buffer_bytes / 4));
}

// An odd number of cache lines keeps the points of a tile in different sets of a cache.
Index Winograd::point_step(Index channels) const { return round_up(gemm_.rows() * channels, 16) | 16; }

double Winograd::cost(const Tiling& tiling, const Costs& costs) const {
  const Index floats = transformed_floats(conv_.in.channels) + transformed_floats(conv_.out.channels);
  return static_cast<double>(rounds()) *
         (tiling.cost + 2 * costs.launch + costs.passed_float * static_cast<double>(floats));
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
                      image.channels, 0, point_step(image.channels), task_vectors},
                     vectors / task_vectors};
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
  traits.transformed = {rounds() * gemm_.rows() * transformed.size(), transformed.size()};
  traits.weight_bytes = kFloatBytes;
  const auto lay_out = [=, &session, count = all_tiles(), at_once = gemm_.rows()](const Binding& buffers) {
    const Buffer& inputs = buffers.scratch;
    const Buffer products = advanced(inputs, input_bytes);
    Launches launches;
    for (Index first = 0; first < count; first += at_once) {
      const Range own{first, std::min(first + at_once, count)};
      launches.push_back(inward.launch(session, own, Format().at(inputs), formats.input_at(buffers, 0)));
      gemm.add_launches(launches, {products, inputs, inputs, advanced(inputs, both_bytes)}, weights);
      launches.push_back(outward.launch(session, own, formats.output.at(buffers.output), Format().at(products),
                                        formats.input_at(buffers, 1), Format().at({.memory = bias.get()}),
                                        formats.post_ops));
    }
    return launches;
  };
  return {traits, lay_out};
}

}  // namespace ridge::opencl
