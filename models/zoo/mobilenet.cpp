#include <fmt/core.h>

#include <initializer_list>

#include "models/zoo/multibox.h"
#include "models/zoo/networks.h"

namespace ridge::networks {
namespace {

Layer separable(const Layer& x, const std::string& name, Index channels, Index stride) {
  return x.depthwise(name + "/dw", 3, stride).relu().conv(name + "/sep", channels, 1).relu();
}

// A row of the paper's table: t, c, n and s.
Layer bottlenecks(Layer x, int number, Index expansion, Index channels, int repeats, Index stride) {
  for (int i = 1; i <= repeats; ++i) {
    const std::string name = fmt::format("block{}_{}", number, i);
    Layer y = x.conv(name + "/expand", expansion * x.channels(), 1).relu();
    y = y.depthwise(name + "/dwise", 3, i == 1 ? stride : 1).relu().conv(name + "/linear", channels, 1);
    x = i == 1 ? y : x.plus(name, y);
  }
  return x;
}

Layer to_conv5_5(Layer x) {
  x = x.conv("conv1", 32, 3, {.stride = 2}).relu();
  x = separable(x, "conv2_1", 64, 1);
  x = separable(x, "conv2_2", 128, 2);
  x = separable(x, "conv3_1", 128, 1);
  x = separable(x, "conv3_2", 256, 2);
  x = separable(x, "conv4_1", 256, 1);
  x = separable(x, "conv4_2", 512, 2);
  for (int i = 1; i <= 5; ++i) x = separable(x, fmt::format("conv5_{}", i), 512, 1);
  return x;
}

Layer to_conv6(const Layer& x) { return separable(separable(x, "conv5_6", 1024, 2), "conv6", 1024, 1); }

// MobileNetV4's universal inverted bottleneck. It may have a depthwise convolution before its expansion, and another
// after it, which has any stride. A kernel of 0 leaves one out.
struct UniversalBlock {
  Index first_kernel;
  Index middle_kernel;
  Index expansion;
};

// The first block halves the size.
Layer universal_stage(Layer x, int number, Index channels, std::initializer_list<UniversalBlock> blocks) {
  int i = 0;
  for (const UniversalBlock& block : blocks) {
    const std::string name = fmt::format("block{}_{}", number, ++i);
    Layer y = block.first_kernel > 0 ? x.depthwise(name + "/dw_start", block.first_kernel, 1) : x;
    y = y.conv(name + "/expand", block.expansion * x.channels(), 1).relu();
    if (block.middle_kernel > 0) y = y.depthwise(name + "/dw_mid", block.middle_kernel, i == 1 ? 2 : 1).relu();
    y = y.conv(name + "/linear", channels, 1);
    x = i == 1 ? y : x.plus(name, y);
  }
  return x;
}

}  // namespace

Layer mobilenet(Layer x) { return to_conv6(to_conv5_5(std::move(x))).global_average("pool6").dense("fc7", 1000); }

// Unlike the paper's, this variant has plain ReLU, and keeps the first block's expansion although its factor is 1.
Layer mobilenet_v2(Layer x) {
  x = x.conv("conv1", 32, 3, {.stride = 2}).relu();
  x = bottlenecks(x, 1, 1, 16, 1, 1);
  x = bottlenecks(x, 2, 6, 24, 2, 2);
  x = bottlenecks(x, 3, 6, 32, 3, 2);
  x = bottlenecks(x, 4, 6, 64, 4, 2);
  x = bottlenecks(x, 5, 6, 96, 3, 1);
  x = bottlenecks(x, 6, 6, 160, 3, 2);
  x = bottlenecks(x, 7, 6, 320, 1, 1);
  return x.conv("conv6_4", 1280, 1).relu().global_average("pool6").dense("fc7", 1000);
}

Layer mobilenet_v4(Layer x) {
  x = x.conv("conv1", 32, 3, {.stride = 2}).relu();
  x = x.conv("block1_1", 32, 3, {.stride = 2}).relu().conv("block1_2", 32, 1).relu();
  x = x.conv("block2_1", 96, 3, {.stride = 2}).relu().conv("block2_2", 64, 1).relu();
  x = universal_stage(x, 3, 96, {{5, 5, 3}, {0, 3, 2}, {0, 3, 2}, {0, 3, 2}, {0, 3, 2}, {3, 0, 4}});
  x = universal_stage(x, 4, 128, {{3, 3, 6}, {5, 5, 4}, {0, 5, 4}, {0, 5, 3}, {0, 3, 4}, {0, 3, 4}});
  return x.conv("conv5", 960, 1).relu().global_average("pool").dense("head", 1280).relu().dense("fc", 1000);
}

Outputs mobilenet_ssd(const Layer& image) {
  const Layer conv11 = to_conv5_5(image);
  const Layer conv13 = to_conv6(conv11);
  const Layer conv14 = coarser_map(conv13, "conv14", 512);
  const Layer conv15 = coarser_map(conv14, "conv15", 256);
  const Layer conv16 = coarser_map(conv15, "conv16", 256);
  const Layer conv17 = coarser_map(conv16, "conv17", 128);
  return multibox(1, {{"conv11", conv11, 3},
                      {"conv13", conv13, 6},
                      {"conv14_2", conv14, 6},
                      {"conv15_2", conv15, 6},
                      {"conv16_2", conv16, 6},
                      {"conv17_2", conv17, 6}});
}

Outputs mobilenet_yolo(const Layer& image) {
  constexpr Index kPredictions = 5 * (5 + 20);  // five anchors, each with a box, a score and the classes of VOC
  const Layer fine = to_conv5_5(image);
  const Layer coarse = separable(to_conv6(fine), "conv17", 1024, 1);
  const Layer enlarged = coarse.deconv("upsample", 512, 4, {.stride = 2, .pad = 1, .groups = 512});
  const Layer merged = separable(fine.plus("conv18", enlarged.crop("upsample_crop", 0, fine)), "conv20", 1024, 1);
  return {coarse.conv("conv22", kPredictions, 1), merged.conv("conv23", kPredictions, 1)};
}

}  // namespace ridge::networks
