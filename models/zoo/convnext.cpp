#include <fmt/core.h>

#include <string>

#include "graphs/ir/decompositions.h"
#include "models/zoo/networks.h"

namespace ridge::networks {
namespace {

constexpr float kConvNextEpsilon = 1e-6F;

// Layer norms and linear layers work on [batch, height, width, channels].
Layer to_pixels(const Layer& x, const std::string& name) {
  return x.then(name + "/pixels", [](Builder& builder, ValueId y) { return transpose(builder, y, {0, 2, 3, 1}); });
}

Layer to_image(const Layer& x, const std::string& name) {
  return x.then(name + "/image", [](Builder& builder, ValueId y) { return transpose(builder, y, {0, 3, 1, 2}); });
}

Layer norm_of_channels(const Layer& x, const std::string& name) {
  return to_image(to_pixels(x, name).layer_norm(name, kConvNextEpsilon), name);
}

Layer convnext_block(const Layer& x, const std::string& name) {
  const Layer pixels = to_pixels(x.depthwise(name + "/dw", 7, 1), name).layer_norm(name + "/norm", kConvNextEpsilon);
  const Layer hidden = pixels.linear(name + "/fc1", 4 * x.channels()).gelu(name + "/gelu");
  const Layer scaled =
      hidden.linear(name + "/fc2", x.channels()).then(name + "/scale", [&](Builder& builder, ValueId y) {
        return builder.binary(Binary::multiply, y, builder.constant(Constant(Shape{x.channels()})));
      });
  return x.plus(name, to_image(scaled, name));
}

}  // namespace

Layer convnext_tiny(const Layer& image) {
  Layer x = norm_of_channels(image.conv("stem", 96, 4, {.stride = 4, .pad = 0}), "stem/norm");
  for (int stage = 1; stage <= 4; ++stage) {
    const std::string name = fmt::format("stage{}", stage);
    if (stage > 1) {
      x = norm_of_channels(x, name + "/norm").conv(name + "/down", 2 * x.channels(), 2, {.stride = 2, .pad = 0});
    }
    for (int i = 1; i <= (stage == 3 ? 9 : 3); ++i) x = convnext_block(x, fmt::format("{}/block{}", name, i));
  }
  return x.global_average("pool").layer_norm("norm", kConvNextEpsilon).linear("head", 1000);
}

}  // namespace ridge::networks
