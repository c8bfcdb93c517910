#include <fmt/core.h>

#include <string>

#include "graphs/ir/decompositions.h"
#include "models/zoo/networks.h"
#include "models/zoo/transformers/blocks.h"

namespace ridge::networks {
namespace {

constexpr Index kAudioWidth = 384;

// Over three frames, of an image that is one pixel high.
Layer conv_in_time(const Layer& x, const std::string& name, Index stride) {
  const Layer convolved = x.then(name, [&](Builder& builder, ValueId frames) {
    const Conv conv{kAudioWidth, {Slide(), Slide{3, stride, 1, 1, 1}}};
    return builder.add(conv, {frames}, {.bias = Constant(Shape{kAudioWidth})});
  });
  return convolved.gelu(name + "/gelu");
}

// Its keys have no bias.
Layer audio_attention(const Layer& x, const std::string& name) {
  const Layer query = x.linear(name + "/query", kAudioWidth);
  const Layer key = x.then(name + "/key", Gemm{kAudioWidth});
  return attend(name + "/heads", 6, query, key, x.linear(name + "/value", kAudioWidth));
}

}  // namespace

Outputs whisper_tiny_encoder(const Layer& spectrogram) {
  constexpr float kEpsilon = 1e-5F;
  Shape line = spectrogram.shape();
  line.insert(line.end() - 1, 1);
  Layer x = conv_in_time(conv_in_time(spectrogram.then("line", Reshape{line}), "conv1", 1), "conv2", 2);
  x = x.then("tokens", [&](Builder& builder, ValueId frames) {
    return builder.reshape(transpose(builder, frames, {0, 2, 3, 1}), {line[0], -1, kAudioWidth});
  });
  x = add_positions(x, "positions", 1500);
  for (int i = 1; i <= 4; ++i) x = pre_norm_block(x, fmt::format("block{}", i), kEpsilon, audio_attention);
  return {x.layer_norm("norm", kEpsilon).named("last_hidden_state")};
}

}  // namespace ridge::networks
