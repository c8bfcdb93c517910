#include <fmt/core.h>

#include <utility>

#include "graphs/ir/decompositions.h"
#include "models/zoo/networks.h"

namespace ridge::networks {
namespace {

// A cell reads the two before it, and joins five sums of two operations each.
class Cell {
 public:
  Cell(std::string name, Index width) : name_(std::move(name)), width_(width) {}

  Layer normal(const Layer& last, const Layer& earlier) {
    const Layer x = fit(last, last);
    const Layer y = fit(earlier, last);
    return Layer::concat(name_, {y, sum({separable(x, 5), separable(y, 3)}), sum({separable(y, 5), separable(y, 3)}),
                                 sum({average(x), y}), sum({average(y), average(y)}), sum({separable(x, 3), x})});
  }

  // The very first cell reads the stem's convolution at its full width.
  Layer reduction(const Layer& last, const std::optional<Layer>& earlier) {
    const Layer x = fit(last, last);
    const Layer y = earlier ? fit(*earlier, last) : last;
    const Layer first = sum({separable(x, 5, 2), separable(y, 7, 2)});
    const Layer second = sum({halved_max(x), separable(y, 7, 2)});
    return Layer::concat(name_, {second, sum({average(x, 2), separable(y, 5, 2)}), sum({average(first), second}),
                                 sum({separable(first, 3), halved_max(x)})});
  }

 private:
  std::string next(std::string_view kind) { return fmt::format("{}/{}{}", name_, kind, ++layers_); }

  // To the cell's width and the size of `model`. The size is halved on two grids, one pixel apart.
  Layer fit(const Layer& input, const Layer& model) {
    const std::string name = next("fit");
    const Layer x = input.then(name + "_relu", Activation::relu());
    if (x.size() == model.size()) return x.conv(name, width_, 1);
    const Layer shifted = x.then(name + "_shift", [](Builder& builder, ValueId value) {
      return pad(builder, value, {0, 0, -1, -1}, {0, 0, 1, 1});
    });
    return Layer::concat(name, {x.conv(name + "_even", width_ / 2, 1, {.stride = 2}),
                                shifted.conv(name + "_odd", width_ / 2, 1, {.stride = 2})});
  }

  Layer separable(const Layer& x, Index kernel, Index stride = 1) {
    const std::string name = next("separable");
    const Layer once = x.then(name + "_input", Activation::relu()).separable(name + "a", width_, kernel, stride);
    return once.relu().separable(name + "b", width_, kernel);
  }

  Layer average(const Layer& x, Index stride = 1) { return x.average_pool(next("average"), 3, stride); }
  Layer halved_max(const Layer& x) { return x.same_max_pool(next("max"), 3, 2); }
  // Braces fix the order in which the two are made.
  Layer sum(const std::array<Layer, 2>& terms) { return terms[0].plus(next("sum"), terms[1]); }

  std::string name_;
  Index width_;
  int layers_ = 0;
};

}  // namespace

Layer nasnet_a_large(Layer x) {
  x = x.conv("conv0", 96, 3, {.stride = 2, .pad = 0});
  Layer earlier = Cell("cell_stem_0", 42).reduction(x, std::nullopt);
  x = Cell("cell_stem_1", 84).reduction(earlier, x);
  for (int stage = 0; stage < 3; ++stage) {
    const Index width = 168 << stage;
    // The cell after a reduction reads it, and the same earlier cell as it did.
    if (stage > 0) x = Cell(fmt::format("reduction_cell_{}", stage - 1), width).reduction(x, earlier);
    for (int i = 0; i < 6; ++i) {
      earlier = std::exchange(x, Cell(fmt::format("cell_{}", 6 * stage + i), width).normal(x, earlier));
    }
  }
  return x.relu().global_average("pool").dense("logits", 1000);
}

}  // namespace ridge::networks
