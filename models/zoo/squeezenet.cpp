#include "models/zoo/networks.h"

namespace ridge::networks {
namespace {

Layer fire(const Layer& x, const std::string& name, Index squeeze, Index expand) {
  const Layer squeezed = x.conv(name + "/squeeze1x1", squeeze, 1).relu();
  return Layer::concat(name + "/concat", {squeezed.conv(name + "/expand1x1", expand, 1).relu(),
                                          squeezed.conv(name + "/expand3x3", expand, 3).relu()});
}

}  // namespace

Layer squeezenet(Layer x) {
  x = x.conv("conv1", 64, 3, {.stride = 2, .pad = 0}).relu().max_pool("pool1", 3, 2);
  x = fire(x, "fire2", 16, 64);
  x = fire(x, "fire3", 16, 64).max_pool("pool3", 3, 2);
  x = fire(x, "fire4", 32, 128);
  x = fire(x, "fire5", 32, 128).max_pool("pool5", 3, 2);
  x = fire(x, "fire6", 48, 192);
  x = fire(x, "fire7", 48, 192);
  x = fire(x, "fire8", 64, 256);
  x = fire(x, "fire9", 64, 256);
  return x.conv("conv10", 1000, 1, {.pad = 1}).relu().global_average("pool10");
}

}  // namespace ridge::networks
