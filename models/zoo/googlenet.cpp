#include "models/zoo/networks.h"

namespace ridge::networks {
namespace {

Layer inception(const Layer& x, const std::string& place, Index ones, Index reduce3, Index threes, Index reduce5,
                Index fives, Index pool_projection) {
  const std::string name = "inception_" + place + "/";
  return Layer::concat(name + "output",
                       {x.conv(name + "1x1", ones, 1).relu(),
                        x.conv(name + "3x3_reduce", reduce3, 1).relu().conv(name + "3x3", threes, 3).relu(),
                        x.conv(name + "5x5_reduce", reduce5, 1).relu().conv(name + "5x5", fives, 5).relu(),
                        x.max_pool(name + "pool", 3, 1, 1).conv(name + "pool_proj", pool_projection, 1).relu()});
}

}  // namespace

Layer googlenet(Layer x) {
  x = x.conv("conv1/7x7_s2", 64, 7, {.stride = 2}).relu().max_pool("pool1/3x3_s2", 3, 2).lrn("pool1/norm1");
  x = x.conv("conv2/3x3_reduce", 64, 1).relu();
  x = x.conv("conv2/3x3", 192, 3).relu().lrn("conv2/norm2").max_pool("pool2/3x3_s2", 3, 2);
  x = inception(x, "3a", 64, 96, 128, 16, 32, 32);
  x = inception(x, "3b", 128, 128, 192, 32, 96, 64).max_pool("pool3/3x3_s2", 3, 2);
  x = inception(x, "4a", 192, 96, 208, 16, 48, 64);
  x = inception(x, "4b", 160, 112, 224, 24, 64, 64);
  x = inception(x, "4c", 128, 128, 256, 24, 64, 64);
  x = inception(x, "4d", 112, 144, 288, 32, 64, 64);
  x = inception(x, "4e", 256, 160, 320, 32, 128, 128).max_pool("pool4/3x3_s2", 3, 2);
  x = inception(x, "5a", 256, 160, 320, 32, 128, 128);
  x = inception(x, "5b", 384, 192, 384, 48, 128, 128);
  return x.global_average("pool5/7x7_s1").dense("loss3/classifier", 1000);
}

}  // namespace ridge::networks
