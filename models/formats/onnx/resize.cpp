// ONNX's Resize, and Upsample before it. Where ONNX's text leaves room or differs, this follows ONNX Runtime.
#include "models/formats/onnx/resize.h"

#include <algorithm>
#include <cmath>

#include "models/formats/onnx/node.h"
#include "support/error.h"

namespace ridge::onnx_format {
namespace {

// What happens to one axis.
struct Stretch {
  Index axis;
  double from;
  Index to;
  double scale;           // as the file gives it, or the ratio of the sizes
  double crop_begin = 0;  // as fractions of the axis
  double crop_end = 1;
};

std::vector<double> scales_of(const NodeReader& node) {
  if (node.attribute("height_scale") != nullptr)
    return {1, 1, node.real("height_scale", 1), node.real("width_scale", 1)};
  return node.setting("scales", node.reading.opset < 11 ? 1 : 2).reals();
}

void keep_aspect_ratio(const std::string& policy, std::vector<Stretch>& stretches) {
  if (policy == "stretch" || stretches.empty()) return;
  if (policy != "not_larger" && policy != "not_smaller") fail("its policy '{}' is not supported", policy);
  const auto [least, most] = std::ranges::minmax(stretches, {}, &Stretch::scale);
  for (Stretch& stretch : stretches) {
    stretch.scale = policy == "not_larger" ? least.scale : most.scale;
    stretch.to = std::llround(static_cast<float>(stretch.scale) * static_cast<float>(stretch.from));
    check_shape({stretch.to});
  }
}

std::vector<Stretch> read_stretches(const NodeReader& node) {
  const Shape input = node.shape();
  const Shape axes = node.axes(node.input_count());
  const Shape sizes = node.setting("sizes", 3).integers();
  const std::vector<double> scales = scales_of(node);
  const std::string policy = node.text("keep_aspect_ratio_policy", "stretch");
  if ((sizes.empty() ? scales.size() : sizes.size()) != axes.size()) {
    fail("its scales or sizes do not match its input of {}", shape_text(input));
  }
  check_shape(sizes);
  std::vector<Stretch> stretches;
  for (std::size_t i = 0; i < axes.size(); ++i) {
    const Index from = input[axes[i]];
    Index to = sizes.empty() ? Resize::scaled_size(from, static_cast<float>(scales[i])) : sizes[i];
    if (!sizes.empty() && node.changed_batch_axis() == axes[i] && to == node.reading.batch.declared) to = from;
    const auto length = static_cast<double>(from);
    stretches.push_back({axes[i], length, to, sizes.empty() ? scales[i] : static_cast<double>(to) / length});
  }
  if (!sizes.empty()) keep_aspect_ratio(policy, stretches);
  return stretches;
}

void read_crop(const NodeReader& node, std::vector<Stretch>& stretches) {
  const std::vector<double> region = node.setting("roi", 1).reals();
  const auto is_near = [](double share) { return std::abs(share) < 1e3; };
  if (region.size() != 2 * stretches.size() || !std::ranges::all_of(region, is_near)) fail("its roi is not a region");
  for (std::size_t i = 0; i < stretches.size(); ++i) {
    stretches[i].crop_begin = region[i];
    stretches[i].crop_end = region[stretches.size() + i];
    if (stretches[i].crop_end < stretches[i].crop_begin) fail("a roi that runs backwards is not supported");
  }
}

Resize::Axis sampling(const std::string& mode, const Stretch& stretch) {
  const Index to = stretch.to;
  const double step = 1 / stretch.scale;
  const double centred = (step - 1) / 2;
  if (mode == "asymmetric" || (mode == "pytorch_half_pixel" && to == 1)) return {to, step};
  if (mode == "half_pixel" || mode == "pytorch_half_pixel") return {to, step, centred};
  if (mode == "half_pixel_symmetric") return {to, step, centred + (stretch.from - static_cast<double>(to) * step) / 2};
  if (mode == "tf_half_pixel_for_nn") return {to, step, step / 2};
  if (mode != "align_corners" && mode != "tf_crop_and_resize") fail("its coordinate mode '{}' is not supported", mode);
  const double last = stretch.from - 1;
  const double covered = (stretch.crop_end - stretch.crop_begin) * last;
  if (to == 1) return {to, 1, stretch.crop_begin * last + (mode == "align_corners" ? 0 : covered / 2)};
  return {to, covered / static_cast<double>(to - 1), stretch.crop_begin * last};
}

// The same in f32, with each operation in ONNX Runtime's order.
float onnxruntime_position(const std::string& mode, const Stretch& stretch, Index output) {
  const auto at = static_cast<float>(output);
  const auto from = static_cast<float>(stretch.from);
  const auto to = static_cast<float>(stretch.to);
  const auto scale = static_cast<float>(stretch.scale);
  if (mode == "asymmetric") return at / scale;
  if (mode == "tf_half_pixel_for_nn") return (at + 0.5F) / scale;
  if (mode == "half_pixel_symmetric") {
    const float shift = from / 2 * (1 - to / (scale * from));
    return static_cast<float>(shift + (at + 0.5) / scale - 0.5);
  }
  if (mode == "tf_crop_and_resize") {
    const auto begin = static_cast<float>(stretch.crop_begin);
    const auto end = static_cast<float>(stretch.crop_end);
    return to == 1 ? (begin + end) / 2 * (from - 1) : begin * (from - 1) + at * (end - begin) * (from - 1) / (to - 1);
  }
  if (to == 1 && mode != "half_pixel") return 0;
  return mode == "align_corners" ? at * (from - 1) / (to - 1) : (at + 0.5F) / scale - 0.5F;
}

NearestAxis nearest_axis(const std::string& mode, const std::string& rounding, const Stretch& stretch) {
  // What to add to a position so that rounding it down gives the nearest pixel.
  constexpr double kJustUnder = 1e-6;
  static const std::map<std::string, double> offsets = {
      {"floor", 0}, {"round_prefer_floor", 0.5 - kJustUnder}, {"round_prefer_ceil", 0.5}, {"ceil", 1 - kJustUnder}};
  if (!offsets.contains(rounding)) fail("its rounding mode '{}' is not supported", rounding);
  Resize::Axis line = sampling(mode, stretch);
  line.offset += offsets.at(rounding);
  return {line, [=](Index output) {
            constexpr float kTieWidth = 1e-6F;
            const float position = onnxruntime_position(mode, stretch, output);
            const bool is_tie = std::abs(position - std::floor(position) - 0.5F) <= kTieWidth;
            if (rounding.starts_with("round") && !is_tie) return std::round(position);
            return rounding.ends_with("ceil") ? std::ceil(position) : std::floor(position);
          }};
}

ValueId resize_nearest(const NodeReader& node, const std::string& mode, const std::vector<Stretch>& stretches) {
  std::vector<NearestAxis> axes;
  for (const Index size : node.shape()) axes.push_back({{size}});
  for (const Stretch& stretch : stretches) {
    const char* early_rounding = stretch.scale < 1 ? "ceil" : "floor";
    const char* fallback = node.reading.opset < 11 ? early_rounding : "round_prefer_floor";
    axes[stretch.axis] = nearest_axis(mode, node.text("nearest_mode", fallback), stretch);
  }
  const DataType type = node.symbol().type;
  if (!is_integral(type) || small_integer_range(type)) return resample_nearest(node.builder, node.f32_input(), axes);
  // Larger integers would be rounded in f32.
  ValueId x = node.input();
  for (const Stretch& stretch : stretches) {
    const Shape picked = nearest_indices(axes[stretch.axis].index_map, stretch.to, node.shape()[stretch.axis]);
    x = gather(node.builder, x, stretch.axis, picked, {stretch.to});
  }
  return x;
}

ValueId interpolate(const NodeReader& node, const std::string& mode, const std::vector<Stretch>& stretches,
                    Filter filter) {
  std::vector<Resize::Axis> axes;
  for (const Index size : node.shape()) axes.push_back({size});
  filter.antialias_scale.assign(axes.size(), 1);
  for (const Stretch& stretch : stretches) {
    axes[stretch.axis] = sampling(mode, stretch);
    if (node.flag("antialias")) filter.antialias_scale[stretch.axis] = std::max(1 / stretch.scale, 1.0);
  }
  const ValueId x = resample(node.builder, node.f32_input(), axes, filter);
  const DataType type = node.symbol().type;
  if (!is_integral(type) || node.symbol().has_integers_in_f32()) return x;
  // Plain integers drop their fractions. A cubic can overshoot, which must not wrap around.
  Activation limit;
  if (const std::optional<Range> range = small_integer_range(type); range && filter.kind == Filter::cubic) {
    limit = {Activation::clamp, static_cast<float>(range->begin), static_cast<float>(range->end - 1)};
  }
  return node.builder.cast(node.builder.activate(x, limit), type);
}

Filter read_filter(const NodeReader& node) {
  static const std::map<std::string, Filter::Kind> kinds = {
      {"nearest", Filter::nearest}, {"linear", Filter::linear}, {"bilinear", Filter::linear}, {"cubic", Filter::cubic}};
  const std::string mode = node.text("mode", "nearest");
  if (!kinds.contains(mode)) fail("its mode '{}' is not supported", mode);
  return {kinds.at(mode), node.real("cubic_coeff_a", -0.75F), node.flag("exclude_outside")};
}

// Where a crop reaches past the input, it has a fixed value.
ValueId extrapolate(const NodeReader& node, ValueId x, const Stretch& stretch) {
  if (stretch.crop_begin >= 0 && stretch.crop_end <= 1) return x;
  Shape line(node.rank(), 1);
  line[stretch.axis] = stretch.to;
  Symbol inside{generated(DataType::boolean, line, [stretch](Index i) {
    const float position = onnxruntime_position("tf_crop_and_resize", stretch, i);
    return position >= 0 && position <= stretch.from - 1 ? 1.0 : 0.0;
  })};
  const ValueId outside = node.builder.scalar_like(x, node.real("extrapolation_value", 0));
  return select(node.builder, node.reading.value(inside), x, outside);
}

ValueId resize(const NodeReader& node) {
  const std::string mode =
      node.text("coordinate_transformation_mode", node.reading.opset < 11 ? "asymmetric" : "half_pixel");
  const Filter filter = read_filter(node);
  std::vector<Stretch> stretches = read_stretches(node);
  if (mode == "tf_crop_and_resize") read_crop(node, stretches);
  node.ignore({"extrapolation_value", "nearest_mode"});  // these count in some modes only
  const bool antialiases = node.flag("antialias");
  const auto keeps_size = [](const Stretch& one) { return static_cast<double>(one.to) == one.from; };
  if (std::ranges::all_of(stretches, keeps_size)) return node.input();
  std::erase_if(stretches, [&](const Stretch& one) { return one.scale == 1 || (antialiases && keeps_size(one)); });

  ValueId x = filter.kind == Filter::nearest ? resize_nearest(node, mode, stretches)
                                             : interpolate(node, mode, stretches, filter);
  for (const Stretch& stretch : stretches) x = extrapolate(node, x, stretch);
  return x;
}

}  // namespace

NearestRule onnxruntime_nearest_rule(const std::string& coordinates, const std::string& rounding) {
  return [=](Index from, Index to) -> NearestIndexMap {
    if (from == to) return [](Index output) { return static_cast<float>(output); };
    const auto length = static_cast<double>(from);
    return nearest_axis(coordinates, rounding, {0, length, to, static_cast<double>(to) / length}).index_map;
  };
}

OperatorTable resize_operators() { return {{"Resize", single(resize)}, {"Upsample", single(resize)}}; }

}  // namespace ridge::onnx_format
