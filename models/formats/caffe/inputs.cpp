#include "models/formats/caffe/inputs.h"

#include "graphs/ir/decompositions.h"
#include "models/formats/caffe/conventions.h"
#include "models/formats/caffe/weights.h"
#include "models/formats/common/format.h"
#include "support/error.h"
#include "support/text.h"

namespace ridge::caffe {
namespace {

// Caffe crops the mean as it crops an image: in the test phase, about the centre.
ValueId mean_image(Builder& builder, const Path& file, const ImageShape& input) {
  check_downloaded(file);
  ValueId mean = builder.constant(within(file.string(), [&] { return read_blob(file); }));
  Shape shape = builder.shape(mean);
  if (shape.size() == 3) shape.insert(shape.begin(), 1);
  if (shape.size() != 4 || shape[0] != 1 || shape[1] != input.channels || shape[2] < input.height ||
      shape[3] < input.width) {
    fail("the mean in '{}' is {}, which does not cover {} channels of {}x{}", file.string(), shape_text(shape),
         input.channels, input.height, input.width);
  }
  mean = builder.reshape(mean, shape);
  for (const int axis : {2, 3}) {
    const Index size = axis == 2 ? input.height : input.width;
    mean = slice(builder, mean, axis, (shape[axis] - size) / 2, (shape[axis] - size) / 2 + size);
  }
  return mean;
}

}  // namespace

Shape declared_shape(const schema::Layer& layer, int top) {
  const auto& shapes = layer.input_param().shape();
  if (shapes.size() > 1 && shapes.size() != layer.top_size()) fail("it needs one shape, or one for each top");
  if (!shapes.empty()) {
    const auto& sizes = shapes[shapes.size() > 1 ? top : 0].dim();
    return {sizes.begin(), sizes.end()};
  }
  const schema::MemoryData& memory = layer.memory_data_param();
  if (layer.has_memory_data_param()) return {1, memory.channels(), memory.height(), memory.width()};
  const schema::Transform& s = layer.transform_param();
  const schema::ImageList& list = layer.image_data_param();
  const Index channels = s.force_gray() || !list.is_color() ? 1 : 0;
  if (s.crop_size() > 0) return {1, channels, s.crop_size(), s.crop_size()};
  if (s.crop_h() > 0) return {1, channels, s.crop_h(), s.crop_w()};
  if (s.has_resize_param()) return {1, channels, s.resize_param().height(), s.resize_param().width()};
  return {1, channels, list.new_height(), list.new_width()};
}

std::string mean_file_name(const schema::Transform& settings) { return Path(settings.mean_file()).filename(); }

ValueId transformed(Builder& builder, ValueId x, const schema::Transform& settings, const Path& structure,
                    bool trained) {
  if (settings.has_mean_file() && !settings.mean_value().empty()) fail("it has both a mean_file and a mean_value");
  if (settings.has_mean_file()) {
    const std::string name = mean_file_name(settings);
    if (const std::optional<Path> file = find_beside(structure, name)) {
      x = builder.binary(Binary::subtract, x, mean_image(builder, *file, image_shape(builder.shape(x))));
    } else if (trained) {
      fail("its mean_file is missing; put '{}' beside this file", printable(name));
    }
  } else if (const auto& means = settings.mean_value(); !means.empty()) {
    const Index channels = image_shape(builder.shape(x)).channels;
    if (means.size() != 1 && means.size() != channels)
      fail("it has {} mean_value for {} channels", means.size(), channels);
    x = builder.per_channel(Binary::subtract, x, Constant(Tensor{{means.size()}, {means.begin(), means.end()}}));
  }
  return settings.scale() == 1 ? x : builder.with_scalar(Binary::multiply, x, settings.scale());
}

}  // namespace ridge::caffe
