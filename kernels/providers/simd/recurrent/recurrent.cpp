// LSTM, GRU and plain recurrent layers. One GEMM projects the inputs of all the steps. Each step then multiplies the
// state by its weights, on the microkernel of gemm/tile.h, and applies the gates.
//
// Threads either take items of the batch through all the steps, or else share the units and meet after each step.
#include <algorithm>
#include <utility>

#include "kernels/providers/simd/common/blocking.h"
#include "kernels/providers/simd/common/kernels.h"
#include "kernels/providers/simd/conv/algorithms.h"
#include "kernels/providers/simd/gemm/panels.h"
#include "kernels/providers/simd/recurrent/gates.h"
#include "kernels/providers/simd/recurrent/lockstep.h"
#include "kernels/providers/simd/recurrent/single_row.h"
#include "support/error.h"
#include "support/system/memory.h"

namespace ridge::simd {
namespace {

enum Operand : std::size_t { kInput, kInputWeights, kStateWeights, kBiases, kFirstState, kPeepholes };

const Constant& constant_operand(const Request& request, Operand operand) {
  const auto found = request.parameters.constant_inputs.find(operand);
  if (found == request.parameters.constant_inputs.end()) fail<Unsupported>("its weights are not constant");
  return found->second;
}

// The state's weights and bias for some units of some gates, packed.
class StateProduct {
 public:
  StateProduct(const Request& request, Range gates, Range units)
      : size_(request.problem.output[2]), columns_(request.problem.inputs[kStateWeights][0]) {
    const Index lanes = vector_lanes();
    const int vectors = tile_shapes().back().vectors == kLargeTile.vectors ? kLargeTile.vectors : kTallTile.vectors;
    const Panels of_gate(0, units.size(), 1, vectors);
    weights_ = AlignedMemory(gates.size() * of_gate.packed_columns * size_ * kFloatBytes);
    bias_.resize(gates.size() * of_gate.packed_columns);
    std::vector<float> filters;
    for (Index gate = gates.begin; gate < gates.end; ++gate) {
      for (Panel panel : of_gate.list) {
        panel.column += gate * size_ + units.begin;
        panel.packed_column += (gate - gates.begin) * of_gate.packed_columns;
        panels_.push_back(panel);
        filters.resize(panel.width * size_);
        constant_operand(request, kStateWeights).read(panel.column * size_, filters);
        float* row = weights_.floats() + panel.packed_column * size_;
        for (Index k = 0; k < size_; ++k, row += round_up(panel.width, lanes)) {
          for (Index column = 0; column < panel.width; ++column) row[column] = filters[column * size_ + k];
        }
        constant_operand(request, kBiases)
            .read(columns_ + panel.column, std::span(bias_).subspan(panel.packed_column, panel.width));
      }
    }
    const Index panels = std::ssize(panels_);
    const Index bands = std::min(divide_up(std::ssize(bias_) * size_, l2_floats() / 4), panels);
    for (Index band = 0; band < bands; ++band) bands_.push_back(Range{0, panels}.piece(band, bands));
  }

  // Steps take turns to go backwards through the bands, and so start on the weights that are still in the cache.
  void multiply(std::span<const Tile> tiles, const float* state, float* products, bool backwards) const {
    const Segment whole{0, static_cast<std::int32_t>(size_), 0, (1U << kTileRows) - 1};
    const std::span<const Segment> pattern(&whole, 1);
    for (std::size_t i = 0; i < bands_.size(); ++i) {
      const Range band = bands_[backwards ? bands_.size() - 1 - i : i];
      const TilePass pass{.tiles = tiles,
                          .panels = std::span(panels_).subspan(band.begin, band.size()),
                          .segments = std::span(&pattern, 1),
                          .input = state,
                          .weights = weights_.floats() + panels_[band.begin].packed_column * size_,
                          .depth = size_,
                          .bias = bias_.data(),
                          .output = products,
                          .output_stride = columns_};
      tiles[0].rows == 1 ? multiply_single_row(pass, backwards) : multiply_tiles(pass);
    }
  }

 private:
  Index size_;
  Index columns_;
  std::vector<Panel> panels_;
  std::vector<Range> bands_;  // of panels
  AlignedMemory weights_;
  std::vector<float> bias_;
};

class RecurrentKernel : public Kernel {
 public:
  RecurrentKernel(const Recurrent& op, const Request& request)
      : op_(op),
        threads_(request.threads),
        steps_(request.problem.inputs[kInput][0]),
        batch_(request.problem.output[1]),
        size_(request.problem.output[2]),
        phases_(op.kind == Recurrent::gru && !op.resets_after_product ? 2 : 1) {
    const Problem& problem = request.problem;
    traits_ = uniform_traits("direct", problem, Layout::channels_first);
    traits_.packed = {kInputWeights, kStateWeights, kBiases};
    if (problem.inputs.size() > kPeepholes) {
      peepholes_ = constant_operand(request, kPeepholes).values();
      traits_.packed.insert(kPeepholes);
    }
    const Index shares = count_unit_shares();
    share_units(request, shares);
    lockstep_ = Lockstep(shares);
    share_items(shares > 1 ? 1 : count_item_shares());

    const Index columns = op.gates() * size_;
    Tensor bias{{columns}, std::vector<float>(columns)};
    constant_operand(request, kBiases).read(0, bias.values);
    projection_ = prepare_conv({make_problem(Gemm{columns}, {problem.inputs[kInput]}),
                                {constant_operand(request, kInputWeights), Constant(std::move(bias))},
                                threads_,
                                {Layout::channels_first},
                                nullptr,
                                request.algorithm,
                                request.optimisations});
    traits_.scratch_bytes = projection_->traits().scratch_bytes;
    projected_offset_ = reserve(steps_ * batch_ * columns);
    products_offset_ = reserve(batch_ * columns);
    reset_offset_ = reserve(phases_ > 1 ? batch_ * size_ : 0);
  }

  void run() override {
    projection_->run();
    if (units_.size() == 1) {
      threads_.for_each(std::ssize(items_), [&](Index share) {
        for (Index i = 0; i < steps_ * phases_; ++i) run_phase(i / phases_, i % phases_, items_[share], units_[0]);
      });
      return;
    }
    lockstep_.run(threads_, steps_ * phases_,
                  [&](Index i, Index share) { run_phase(i / phases_, i % phases_, items_[0], units_[share]); });
  }

 private:
  struct ItemShare {
    Range items;
    std::vector<Tile> tiles;
  };

  struct UnitShare {
    Range units;
    std::vector<StateProduct> products;  // for each phase
  };

  // In multiply-adds, like the other costs.
  Index step_cost(Index items) const {
    constexpr Index kLeastItems = 2;  // one takes as long, since it waits for the weights
    return op_.gates() * size_ * size_ * std::max(items, kLeastItems);
  }

  // In a smaller step, threads would spend more on the cache lines where their items meet.
  Index count_item_shares() const {
    constexpr Index kLeastCost = 32'768;
    return std::clamp(step_cost(batch_) / kLeastCost, Index{1}, std::min(threads_.count(), batch_));
  }

  // More than one only if that is clearly quicker than sharing the items.
  Index count_unit_shares() const {
    constexpr Index kMeetingCost = 50'000;
    const Index meetings = phases_ * kMeetingCost;
    const Index most = std::min(threads_.count(), divide_up(size_, unit_block()));
    const Index shares = std::clamp(step_cost(batch_) / meetings, Index{1}, most);
    return step_cost(batch_) / shares + meetings < step_cost(divide_up(batch_, count_item_shares())) ? shares : 1;
  }

  // Whole vectors and whole cache lines.
  static Index unit_block() { return std::max(vector_lanes(), kCacheLine / kFloatBytes); }

  void share_units(const Request& request, Index shares) {
    for (Index i = 0; i < shares; ++i) {
      const Range blocks = Range{0, divide_up(size_, unit_block())}.piece(i, shares);
      UnitShare& share = units_.emplace_back();
      share.units = {blocks.begin * unit_block(), std::min(blocks.end * unit_block(), size_)};
      // The second phase is the candidate's product, which needs the reset gate of every unit.
      const Index first_gates = op_.gates() - (phases_ - 1);
      share.products.emplace_back(request, Range{0, first_gates}, share.units);
      if (phases_ > 1) share.products.emplace_back(request, Range{first_gates, op_.gates()}, share.units);
    }
  }

  void share_items(Index shares) {
    for (Index i = 0; i < shares; ++i) {
      ItemShare& share = items_.emplace_back(ItemShare{Range{0, batch_}.piece(i, shares)});
      for (Index row = share.items.begin, left = divide_up(share.items.size(), kTileRows); left > 0; --left) {
        const auto rows = static_cast<std::int32_t>(divide_up(share.items.end - row, left));
        Tile& tile = share.tiles.emplace_back(Tile{{}, row, rows});
        for (Index r = 0; r < rows; ++r) tile.origins[r] = row++ * size_;
      }
    }
  }

  // Returns the offset in the scratch memory, in floats.
  Index reserve(Index floats) {
    const Index offset = round_up(traits_.scratch_bytes, kCacheLine);
    traits_.scratch_bytes = offset + floats * kFloatBytes;
    return offset / kFloatBytes;
  }

  void on_bind() override {
    projection_->bind({{binding_.inputs[kInput]}, {binding_.scratch.floats() + projected_offset_}, binding_.scratch});
  }

  // `taken` counts the steps before this one.
  void run_phase(Index taken, Index phase, const ItemShare& items, const UnitShare& units) const {
    const Index step = op_.reverse ? steps_ - 1 - taken : taken;
    const Index state_size = batch_ * size_;
    const float* first = binding_.inputs[kFirstState].floats();
    float* output = binding_.output.floats();
    float* scratch = binding_.scratch.floats();
    float* cell = output + steps_ * state_size;
    const GatePass pass{.items = items.items,
                        .units = units.units,
                        .size = size_,
                        .projected = scratch + projected_offset_ + step * op_.gates() * state_size,
                        .products = scratch + products_offset_,
                        .peepholes = peepholes_.empty() ? nullptr : peepholes_.data(),
                        .hidden = taken == 0 ? first : output + (op_.reverse ? step + 1 : step - 1) * state_size,
                        .cell = taken == 0 ? first + state_size : cell,
                        .next_hidden = output + step * state_size,
                        .next_cell = cell};
    float* reset = scratch + reset_offset_;
    units.products[phase].multiply(items.tiles, phase == 0 ? pass.hidden : reset, scratch + products_offset_,
                                   taken % 2 == 1);
    if (phase + 1 < phases_) return reset_state(op_, pass, reset);
    advance_state(op_, pass);
  }

  Recurrent op_;
  const Threads& threads_;
  Index steps_;
  Index batch_;
  Index size_;
  Index phases_;  // of a step, each with a product
  Lockstep lockstep_{1};
  KernelPtr projection_;
  std::vector<float> peepholes_;
  std::vector<ItemShare> items_;
  std::vector<UnitShare> units_;
  Index projected_offset_ = 0;
  Index products_offset_ = 0;
  Index reset_offset_ = 0;
};

}  // namespace

KernelPtr prepare(const Recurrent& recurrent, const Request& request) {
  return std::make_unique<RecurrentKernel>(recurrent, request);
}

}  // namespace ridge::simd
