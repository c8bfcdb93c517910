#include <fmt/core.h>

#include "models/zoo/networks.h"

namespace ridge::networks {
namespace {

struct Block {
  Layer (*branch)(const Layer& x, const std::string& name, Index width, Index stride);
  Index expansion;
};

Layer basic_branch(const Layer& x, const std::string& name, Index width, Index stride) {
  return x.conv(name + "a", width, 3, {.stride = stride}).relu().conv(name + "b", width, 3);
}

Layer bottleneck_branch(const Layer& x, const std::string& name, Index width, Index stride) {
  const Layer reduced = x.conv(name + "a", width, 1, {.stride = stride}).relu();
  return reduced.conv(name + "b", width, 3).relu().conv(name + "c", 4 * width, 1);
}

constexpr Block kBasic = {basic_branch, 1};
constexpr Block kBottleneck = {bottleneck_branch, 4};

// The first block of every stage has a projection for its shortcut.
Layer stage(Layer x, int number, const Block& block, Index width, int blocks, Index stride) {
  for (int i = 0; i < blocks; ++i) {
    const std::string name = fmt::format("res{}{:c}", number, 'a' + i);
    const Layer shortcut = i == 0 ? x.conv(name + "_branch1", width * block.expansion, 1, {.stride = stride}) : x;
    x = shortcut.plus(name, block.branch(x, name + "_branch2", width, i == 0 ? stride : 1)).relu();
  }
  return x;
}

Layer resnet(Layer x, const Block& block, const std::array<int, 4>& depths) {
  x = x.conv("conv1", 64, 7, {.stride = 2}).relu().max_pool("pool1", 3, 2);
  x = stage(x, 2, block, 64, depths[0], 1);
  x = stage(x, 3, block, 128, depths[1], 2);
  x = stage(x, 4, block, 256, depths[2], 2);
  x = stage(x, 5, block, 512, depths[3], 2);
  return x.global_average("pool5").dense("fc1000", 1000);
}

}  // namespace

Layer resnet18(Layer x) { return resnet(std::move(x), kBasic, {2, 2, 2, 2}); }

Layer resnet50(Layer x) { return resnet(std::move(x), kBottleneck, {3, 4, 6, 3}); }

}  // namespace ridge::networks
