#include <fmt/core.h>

#include "graphs/ir/decompositions.h"
#include "models/zoo/networks.h"

namespace ridge::networks {
namespace {

constexpr Index kPerAnchor = 5 + 80;  // a box, a score and the classes of COCO

Layer unit(const Layer& x, const std::string& name, Index channels, Index kernel, Index stride = 1) {
  return x.conv(name, channels, kernel, {.stride = stride}).activate({Activation::leaky, 0.1F});
}

// Convolutions of 3x3 to `channels` and of 1x1 to half as many, in turn.
Layer alternate(Layer x, const std::string& name, Index channels, int count, bool starts_with_3x3 = true) {
  bool is_3x3 = starts_with_3x3;
  for (int i = 1; i <= count; ++i, is_3x3 = !is_3x3) {
    x = unit(x, fmt::format("{}_{}", name, i), is_3x3 ? channels : channels / 2, is_3x3 ? 3 : 1);
  }
  return x;
}

Layer residual_stage(Layer x, int number, Index channels, int blocks) {
  x = unit(x, fmt::format("down{}", number), channels, 3, 2);
  for (int i = 1; i <= blocks; ++i) {
    const std::string name = fmt::format("res{}_{}", number, i);
    x = x.plus(name, alternate(x, name, channels, 2, false));
  }
  return x;
}

// Doubles the size of the coarse features, and joins them to the fine ones.
Layer merge(const Layer& coarse, const std::string& name, const Layer& fine) {
  const Resize doubling{Resize::nearest, {{{fine.size()[0], 0.5}, {fine.size()[1], 0.5}}}};
  const Layer reduced = unit(coarse, name + "_conv", coarse.channels() / 2, 1);
  return Layer::concat(name, {reduced.then(name + "_upsample", doubling), fine});
}

}  // namespace

Outputs yolov2(const Layer& image) {
  Layer x = alternate(image, "conv1", 32, 1).max_pool("pool1", 2, 2);
  x = alternate(x, "conv2", 64, 1).max_pool("pool2", 2, 2);
  x = alternate(x, "conv3", 128, 3).max_pool("pool3", 2, 2);
  x = alternate(x, "conv4", 256, 3).max_pool("pool4", 2, 2);
  const Layer fine = alternate(x, "conv5", 512, 5);
  x = alternate(fine.max_pool("pool5", 2, 2), "conv6", 1024, 5);
  x = unit(unit(x, "conv7_1", 1024, 3), "conv7_2", 1024, 3);
  const Layer passed = unit(fine, "passthrough", 64, 1).then("reorg", [](Builder& builder, ValueId y) {
    return space_to_depth(builder, y, 2, true);
  });
  return {unit(Layer::concat("route", {passed, x}), "conv8", 1024, 3).conv("region", 5 * kPerAnchor, 1)};
}

Outputs yolov3(const Layer& image) {
  Layer x = residual_stage(residual_stage(unit(image, "conv0", 32, 3), 1, 64, 1), 2, 128, 2);
  const Layer fine = residual_stage(x, 3, 256, 8);
  const Layer middle = residual_stage(fine, 4, 512, 8);
  Outputs outputs;
  const auto detect = [&](const Layer& features, const std::string& name, Index channels) {
    Layer neck = alternate(features, name + "_neck", channels, 5, false);
    outputs.push_back(unit(neck, name + "_head", channels, 3).conv(name, 3 * kPerAnchor, 1));
    return neck;
  };
  x = detect(residual_stage(middle, 5, 1024, 4), "yolo1", 1024);
  x = detect(merge(x, "route1", middle), "yolo2", 512);
  detect(merge(x, "route2", fine), "yolo3", 256);
  return outputs;
}

}  // namespace ridge::networks
