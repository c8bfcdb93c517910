#include <fmt/core.h>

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

}  // namespace

Layer mobilenet(Layer x) {
  x = x.conv("conv1", 32, 3, {.stride = 2}).relu();
  x = separable(x, "conv2_1", 64, 1);
  x = separable(x, "conv2_2", 128, 2);
  x = separable(x, "conv3_1", 128, 1);
  x = separable(x, "conv3_2", 256, 2);
  x = separable(x, "conv4_1", 256, 1);
  x = separable(x, "conv4_2", 512, 2);
  for (int i = 1; i <= 5; ++i) x = separable(x, fmt::format("conv5_{}", i), 512, 1);
  x = separable(x, "conv5_6", 1024, 2);
  x = separable(x, "conv6", 1024, 1);
  return x.global_average("pool6").dense("fc7", 1000);
}

// Unlike the paper's, this form has plain ReLU, and keeps the first block's expansion although its factor is 1.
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

}  // namespace ridge::networks
