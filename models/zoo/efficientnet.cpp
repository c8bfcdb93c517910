#include <fmt/core.h>

#include "models/zoo/networks.h"

// The networks of inverted bottlenecks with squeeze-and-excite gates.
namespace ridge::networks {
namespace {

constexpr Activation kRelu = Activation::relu();
constexpr Activation kSwish = {Activation::swish};
constexpr Activation kHardSigmoid = {Activation::hard_sigmoid, 1.0F / 6, 0.5F};
constexpr Activation kHardSwish = {Activation::hard_swish, 1.0F / 6, 0.5F};

Layer excite(const Layer& x, const std::string& name, Index squeezed, const Activation& inner, const Activation& gate) {
  const Layer summary = x.global_average(name + "/pool").dense(name + "/reduce", squeezed).activate(inner);
  return summary.dense(name + "/expand", x.channels()).activate(gate).then(name, [&](Builder& builder, ValueId y) {
    return builder.binary(Binary::multiply, x.value(), builder.reshape(y, {-1, x.channels(), 1, 1}));
  });
}

Layer expand(const Layer& x, const std::string& name, Index width, const Activation& activation) {
  return width == x.channels() ? x : x.conv(name + "/expand", width, 1).activate(activation);
}

// Projects `expanded` back to fewer channels, and adds the block's input where that fits.
Layer project(const Layer& input, const Layer& expanded, const std::string& name, Index channels, Index stride) {
  const Layer y = expanded.conv(name + "/project", channels, 1);
  return stride == 1 && channels == input.channels() ? input.plus(name, y) : y;
}

// A row of the paper's table.
Layer efficient_stage(Layer x, int number, Index expansion, Index kernel, Index channels, int repeats, Index stride) {
  for (int i = 1; i <= repeats; ++i, stride = 1) {
    const std::string name = fmt::format("block{}_{}", number, i);
    Layer y = expand(x, name, expansion * x.channels(), kSwish).depthwise(name + "/dw", kernel, stride);
    y = excite(y.activate(kSwish), name + "/se", x.channels() / 4, kSwish, {Activation::sigmoid});
    x = project(x, y, name, channels, stride);
  }
  return x;
}

struct Bottleneck {
  Index kernel, width, channels;
  bool gated;
  Activation activation;
  Index stride;
};

constexpr Bottleneck kMobileNetV3[] = {
    {3, 16, 16, false, kRelu, 1},       {3, 64, 24, false, kRelu, 2},       {3, 72, 24, false, kRelu, 1},
    {5, 72, 40, true, kRelu, 2},        {5, 120, 40, true, kRelu, 1},       {5, 120, 40, true, kRelu, 1},
    {3, 240, 80, false, kHardSwish, 2}, {3, 200, 80, false, kHardSwish, 1}, {3, 184, 80, false, kHardSwish, 1},
    {3, 184, 80, false, kHardSwish, 1}, {3, 480, 112, true, kHardSwish, 1}, {3, 672, 112, true, kHardSwish, 1},
    {5, 672, 160, true, kHardSwish, 1}, {5, 672, 160, true, kHardSwish, 2}, {5, 960, 160, true, kHardSwish, 1},
};

}  // namespace

// Unlike the paper's, this variant has its last stride one block later, and each gate before its activation.
Layer mobilenet_v3(Layer x) {
  x = x.conv("conv1", 16, 3, {.stride = 2}).activate(kHardSwish);
  int number = 0;
  for (const Bottleneck& row : kMobileNetV3) {
    const std::string name = fmt::format("block{}", ++number);
    Layer y = expand(x, name, row.width, row.activation).depthwise(name + "/dw", row.kernel, row.stride);
    if (row.gated) y = excite(y, name + "/se", row.width / 4, kRelu, kHardSigmoid);
    x = project(x, y.activate(row.activation), name, row.channels, row.stride);
  }
  x = x.conv("conv2", 960, 1).activate(kHardSwish).global_average("pool").activate(kHardSwish);
  return x.dense("fc", 1280).activate(kHardSwish).dense("logits", 1000);
}

Layer efficientnet_b0(Layer x) {
  x = x.conv("stem", 32, 3, {.stride = 2}).activate(kSwish);
  x = efficient_stage(x, 1, 1, 3, 16, 1, 1);
  x = efficient_stage(x, 2, 6, 3, 24, 2, 2);
  x = efficient_stage(x, 3, 6, 5, 40, 2, 2);
  x = efficient_stage(x, 4, 6, 3, 80, 3, 2);
  x = efficient_stage(x, 5, 6, 5, 112, 3, 1);
  x = efficient_stage(x, 6, 6, 5, 192, 4, 2);
  x = efficient_stage(x, 7, 6, 3, 320, 1, 1);
  return x.conv("head", 1280, 1).activate(kSwish).global_average("pool").dense("logits", 1000);
}

}  // namespace ridge::networks
