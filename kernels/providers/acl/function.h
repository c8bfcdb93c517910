#pragma once

#include <array>
#include <memory>
#include <string>
#include <vector>

// A wrapper around the Arm Compute Library. It is C++17, and knows nothing of the rest of Ridge.
namespace ridge::acl {

struct Layer {
  enum Kind { convolution, depthwise, dense, max_pool, average_pool, addition, activation, softmax };
  enum Activation { none, clamp, leaky, sigmoid, tanh, hard_swish };
  struct Axis {
    unsigned kernel = 1, stride = 1, dilation = 1, before = 0, after = 0;
  };
  using Sizes = std::array<std::size_t, 4>;  // channels, width, height, batch

  Kind kind = convolution;
  Sizes input{};
  Sizes output{};
  std::size_t groups = 1;  // with several, the function sees only one group of the channels in its tensors
  Axis down;
  Axis across;
  bool counts_padding = false;
  bool residual = false;
  Activation last = none;
  float a = 0;  // as in Ridge's Activation
  float b = 0;
  std::vector<float> weights;  // [outputs, height, width, inputs], or for depthwise [height, width, outputs]
  std::vector<float> bias;
  unsigned threads = 1;
};

class Function {
 public:
  virtual ~Function() = default;
  virtual std::string algorithm() const = 0;
  // Whether a tensor is copied in or out: one of a group, or one that the library wants padding around.
  virtual bool copies() const = 0;
  virtual void bind(const std::vector<float*>& inputs, float* output) = 0;
  virtual void run() = 0;
};

// Throws std::runtime_error with the library's reason.
std::unique_ptr<Function> make_function(const Layer& layer);

std::string library_version();

}  // namespace ridge::acl
