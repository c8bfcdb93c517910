#include <fmt/core.h>

#include "models/zoo/networks.h"

namespace ridge::networks {
namespace {

Layer stage(Layer x, int number, Index channels, int convolutions) {
  for (int i = 1; i <= convolutions; ++i) x = x.conv(fmt::format("conv{}_{}", number, i), channels, 3).relu();
  return x.max_pool(fmt::format("pool{}", number), 2, 2);
}

}  // namespace

Layer vgg16(Layer x) {
  x = stage(x, 1, 64, 2);
  x = stage(x, 2, 128, 2);
  x = stage(x, 3, 256, 3);
  x = stage(x, 4, 512, 3);
  x = stage(x, 5, 512, 3);
  return x.dense("fc6", 4096).relu().dense("fc7", 4096).relu().dense("fc8", 1000);
}

}  // namespace ridge::networks
