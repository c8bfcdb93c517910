#include <fmt/core.h>

#include "models/zoo/networks.h"

namespace ridge::networks {
namespace {

constexpr Index kGroups = 3;

// The very first unit has too few input channels to be worth grouping.
Layer branch(Layer x, int unit, Index channels, Index stride) {
  const std::string name = fmt::format("resx{}_conv", unit);
  x = x.conv(name + "1", channels / 4, 1, {.groups = unit == 1 ? 1 : kGroups}).relu();
  if (unit > 1) x = x.shuffle(fmt::format("shuffle{}", unit), kGroups);
  return x.depthwise(name + "2", 3, stride).conv(name + "3", channels, 1, {.groups = kGroups});
}

// A stage halves the size in its first unit, which joins its branch to its pooled input.
Layer stage(Layer x, int first_unit, int last_unit, Index channels) {
  const std::string name = fmt::format("resx{}", first_unit);
  x = Layer::concat(name + "_concat",
                    {x.average_pool(name + "_match_conv", 3, 2), branch(x, first_unit, channels - x.channels(), 2)})
          .relu();
  for (int unit = first_unit + 1; unit <= last_unit; ++unit) {
    x = x.plus(fmt::format("resx{}_elewise", unit), branch(x, unit, channels, 1)).relu();
  }
  return x;
}

}  // namespace

Layer shufflenet(Layer x) {
  x = x.conv("conv1", 24, 3, {.stride = 2}).relu().max_pool("pool1", 3, 2);
  x = stage(x, 1, 4, 240);
  x = stage(x, 5, 12, 480);
  x = stage(x, 13, 16, 960);
  return x.global_average("pool_ave").dense("fc1000", 1000);
}

}  // namespace ridge::networks
