#include "models/data/image.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "kernels/types/constant.h"
#include "models/data/image_decoder.h"
#include "support/error.h"

namespace ridge {
namespace {

using Size = std::array<Index, 2>;

float for_channel(const std::vector<float>& values, Index channel, Index channels, std::string_view option) {
  if (values.size() == 1) return values[0];
  if (std::ssize(values) != channels) fail("{} has {} values for {} channels", option, values.size(), channels);
  return values[channel];
}

// The size of the whole image, before it is cropped or given a border. A crop rounds as torchvision does, and a
// letterbox as Ultralytics does.
Size resized_size(Size image, Size input, const ImageRecipe& recipe) {
  if (recipe.fit == ImageRecipe::stretch) return input;
  const bool is_taller = image[0] * input[1] > image[1] * input[0];
  // The axis that decides the scale.
  const std::size_t axis =
      recipe.shorter_side > 0 ? image[0] > image[1] : is_taller == (recipe.fit == ImageRecipe::crop);
  Size size{};
  size[axis] = recipe.shorter_side > 0 ? recipe.shorter_side : input[axis];
  const double other = static_cast<double>(image[1 - axis] * size[axis]) / static_cast<double>(image[axis]);
  size[1 - axis] =
      std::max(static_cast<Index>(recipe.fit == ImageRecipe::crop ? other : std::nearbyint(other)), Index{1});
  if (recipe.fit == ImageRecipe::crop && (size[0] < input[0] || size[1] < input[1])) {
    fail("--resize={} makes an image {}x{}, which does not cover the input of {}x{}", recipe.shorter_side, size[0],
         size[1], input[0], input[1]);
  }
  return size;
}

// The pixels of the image, along one axis, that make one of the input. A pixel of the border has none.
struct Taps {
  Index first = 0;
  std::vector<double> weights;
};

std::vector<Taps> taps_along(Index image, Index resized, Index input, bool antialias) {
  const double step = static_cast<double>(image) / static_cast<double>(resized);
  const double reach = antialias ? std::max(step, 1.0) : 1;
  const double cut = static_cast<double>(resized - input) / 2;
  const auto offset = static_cast<Index>(cut > 0 ? std::nearbyint(cut) : cut);
  std::vector<Taps> all(input);
  for (Index i = std::max(-offset, Index{0}); i < std::min(input, resized - offset); ++i) {
    const double centre = (static_cast<double>(i + offset) + 0.5) * step - 0.5;
    Taps& taps = all[i];
    taps.first = std::max(static_cast<Index>(std::ceil(centre - reach)), Index{0});
    double total = 0;
    for (Index at = taps.first; at < image && static_cast<double>(at) < centre + reach; ++at) {
      total += taps.weights.emplace_back(1 - std::abs(static_cast<double>(at) - centre) / reach);
    }
    for (double& weight : taps.weights) weight /= total;
  }
  return all;
}

// One channel at the input's size, as levels from 0 to 255.
std::vector<float> resample(const Pixels& pixels, Index channel, Index channels, const std::vector<Taps>& down,
                            const std::vector<Taps>& across, float border) {
  std::vector<float> levels;
  for (const Taps& rows : down) {
    std::vector<double> line(pixels.width);
    for (Index tap = 0; tap < std::ssize(rows.weights); ++tap) {
      const std::uint16_t* row = pixels.samples.data() + (rows.first + tap) * pixels.width * channels + channel;
      for (Index x = 0; x < pixels.width; ++x) line[x] += rows.weights[tap] * Pixels::level(row[x * channels]);
    }
    for (const Taps& columns : across) {
      const bool is_border = rows.weights.empty() || columns.weights.empty();
      levels.push_back(is_border ? border
                                 : std::inner_product(columns.weights.begin(), columns.weights.end(),
                                                      line.begin() + columns.first, 0.0));
    }
  }
  return levels;
}

}  // namespace

std::array<Index, 2> image_size(const Path& path) {
  const Pixels pixels = decode_image(path, 1);
  return {pixels.height, pixels.width};
}

Tensor normalised(const Tensor& pixels, const ImageRecipe& recipe, bool channels_last) {
  const Shape& shape = pixels.shape;
  const Index channels = shape.size() == 4 ? shape[channels_last ? 3 : 1] : 1;
  const Index stride = shape.size() == 4 && !channels_last ? shape[2] * shape[3] : 1;
  Tensor input{shape, std::vector<float>(pixels.values.size())};
  for (Index channel = 0; channel < channels; ++channel) {
    const Index shift = recipe.bgr ? (channels - 1 - 2 * channel) * stride : 0;
    const float mean = for_channel(recipe.mean, channel, channels, "--mean");
    const float scale = for_channel(recipe.scale, channel, channels, "--scale");
    for (Index first = channel * stride; first < std::ssize(input.values); first += channels * stride) {
      for (Index i = first; i < first + stride; ++i) input.values[i] = (pixels.values[i + shift] - mean) * scale;
    }
  }
  return input;
}

Tensor read_image(const Path& path, const Shape& shape, const ImageRecipe& recipe, bool channels_last) {
  if (channels_last) {
    const Tensor channels_first = read_image(path, {shape[0], shape[3], shape[1], shape[2]}, recipe);
    return {shape, Constant(channels_first).permuted({0, 2, 3, 1}).values()};
  }
  if (shape.size() != 4 || (shape[1] != 1 && shape[1] != 3)) {
    fail("an image cannot fill an input of {}; give a .npy file", shape_text(shape));
  }
  const Index channels = shape[1];
  const Pixels pixels = decode_image(path, channels);
  const Size resized = resized_size({pixels.height, pixels.width}, {shape[2], shape[3]}, recipe);
  const std::vector<Taps> down = taps_along(pixels.height, resized[0], shape[2], recipe.antialias);
  const std::vector<Taps> across = taps_along(pixels.width, resized[1], shape[3], recipe.antialias);

  std::vector<float> item;
  for (Index channel = 0; channel < channels; ++channel) {
    std::ranges::copy(resample(pixels, channel, channels, down, across, recipe.border), std::back_inserter(item));
  }
  Tensor batch{shape};
  for (Index i = 0; i < shape[0]; ++i) batch.values.insert(batch.values.end(), item.begin(), item.end());
  return normalised(batch, recipe, false);
}

}  // namespace ridge
