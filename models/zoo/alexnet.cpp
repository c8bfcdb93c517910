#include "models/zoo/networks.h"

namespace ridge::networks {

Layer alexnet(Layer x) {
  x = x.conv("conv1", 96, 11, {.stride = 4, .pad = 0}).relu().lrn("norm1").max_pool("pool1", 3, 2);
  x = x.conv("conv2", 256, 5, {.groups = 2}).relu().lrn("norm2").max_pool("pool2", 3, 2);
  x = x.conv("conv3", 384, 3).relu();
  x = x.conv("conv4", 384, 3, {.groups = 2}).relu();
  x = x.conv("conv5", 256, 3, {.groups = 2}).relu().max_pool("pool5", 3, 2);
  return x.dense("fc6", 4096).relu().dense("fc7", 4096).relu().dense("fc8", 1000);
}

}  // namespace ridge::networks
