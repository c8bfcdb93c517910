#include "models/data/image.h"

#include "kernels/validation/standalone_kernel.h"
#include "models/data/image_decoder.h"
#include "support/error.h"

namespace ridge {
namespace {

float for_channel(const std::vector<float>& values, Index channel, Index channels, std::string_view option) {
  if (values.size() == 1) return values[0];
  if (std::ssize(values) != channels) fail("{} has {} values for {} channels", option, values.size(), channels);
  return values[channel];
}

}  // namespace

std::array<Index, 2> image_size(const Path& path) {
  const Pixels pixels = decode_image(path, 1);
  return {pixels.height, pixels.width};
}

Tensor read_image(const Path& path, const Shape& shape, const ImageRecipe& recipe, bool channels_last) {
  if (channels_last) {
    const Tensor channels_first = read_image(path, {shape[0], shape[3], shape[1], shape[2]}, recipe);
    return {shape, Constant(channels_first).permuted({0, 2, 3, 1}).values()};
  }
  if (shape.size() != 4 || (shape[1] != 1 && shape[1] != 3)) {
    fail("an image cannot fill an input of {}; give a .npy file", shape_text(shape));
  }
  const ImageShape target(shape);
  const Index channels = target.channels;
  const auto [height, width, samples] = decode_image(path, channels);

  const Index area = height * width;
  Tensor whole{{1, channels, height, width}, std::vector<float>(channels * area)};
  for (Index channel = 0; channel < channels; ++channel) {
    const Index first = recipe.bgr ? channels - 1 - channel : channel;
    const float mean = for_channel(recipe.mean, channel, channels, "--mean");
    const float scale = for_channel(recipe.scale, channel, channels, "--scale");
    for (Index i = 0; i < area; ++i)
      whole.values[channel * area + i] = (Pixels::level(samples[first + i * channels]) - mean) * scale;
  }

  const Resize bilinear{Resize::linear,
                        {Resize::half_pixel(height, target.height), Resize::half_pixel(width, target.width)}};
  KernelCase work{make_problem(bilinear, {whole.shape})};
  work.inputs.push_back(std::move(whole));
  const std::vector<float> item = reference_output(work).values;
  Tensor batch{shape};
  for (Index i = 0; i < target.batch; ++i) batch.values.insert(batch.values.end(), item.begin(), item.end());
  return batch;
}

}  // namespace ridge
