// A run first normalises and quantises its tokens. One token then streams through the packed weights. More do this:
//
//   for each band of panels         a task; it is widened once, and stays in L2
//     for each tile of tokens       which stays in L1
//       for each panel of the band  its sums stay in registers
#include <algorithm>
#include <numeric>
#include <utility>

#include "kernels/providers/simd/common/blocking.h"
#include "kernels/providers/simd/common/workers.h"
#include "kernels/providers/simd/language/kernels.h"
#include "kernels/providers/simd/language/products.h"
#include "kernels/providers/simd/quantized/words.h"
#include "support/error.h"

namespace ridge::simd::language {
namespace {

constexpr Index kFewestRowsToWiden = 4;
constexpr Index kRowsStagedAtOnce = 8;

const Constant& constant_input(const Request& request, std::size_t input) {
  const auto found = request.parameters.constant_inputs.find(input);
  if (found == request.parameters.constant_inputs.end()) decline_operator(request.problem);
  return found->second;
}

// The operands of a ProjectionKernel.
struct Layer {
  std::vector<Constant> matrices;
  std::vector<Constant> biases;  // none, or one for each
  std::optional<Constant> norm_scale;
  float epsilon = 0;
  bool gated = false;
  std::optional<std::size_t> residual_input;
  bool may_be_tied = false;  // whether an embedding may have the same matrix
};

class ProjectionKernel : public Kernel {
 public:
  ProjectionKernel(const Layer& layer, const Request& request)
      : threads_(request.threads),
        depth_(request.problem.inputs[0].back()),
        rows_(element_count(request.problem.inputs[0]) / depth_),
        columns_(request.problem.output.back()),
        width_(PackedMatrix::panel_width()),
        norm_scale_(layer.norm_scale ? layer.norm_scale->values() : std::vector<float>()),
        epsilon_(layer.epsilon),
        gated_(layer.gated),
        may_be_tied_(layer.may_be_tied),
        residual_input_(layer.residual_input) {
    traits_ = uniform_traits("", request.problem, Layout::channels_first);
    for (std::size_t i = 1; i < request.problem.inputs.size(); ++i) {
      if (i != residual_input_) traits_.packed.insert(i);
    }
    if (residual_input_ && !gated_) traits_.in_place = *residual_input_;
    traits_.weight_bytes = 1;
    traits_.transformed = {request.problem.macs(), 0};
    for (std::size_t i = 0; i < layer.matrices.size(); ++i) {
      add_matrix(layer.matrices[i], layer.biases.empty() ? std::vector<float>() : layer.biases[i].values(),
                 has_dot_products(request.optimisations));
    }
    plan_tasks();
  }

  void run() override {
    const Index rows = binding_.rows_in_use(rows_);
    stage_tokens(rows);
    if (rows < kFewestRowsToWiden) {
      const Index shares = threads_.count() == 1 ? 1 : std::min(4 * threads_.count(), panels_);
      threads_.for_each(shares, [&](Index share) { stream(Range{0, panels_}.piece(share, shares), rows); });
      return;
    }
    const Index tiles = divide_up(rows, tile_rows_);
    const Index pieces = std::min(row_pieces_, tiles);
    for_each_in_workspace(bands_ * pieces, [&](Index task, std::byte* workspace) {
      const Range own = Range{0, tiles}.piece(task % pieces, pieces);
      multiply_band(Range{0, panels_}.piece(task / pieces, bands_),
                    {own.begin * tile_rows_, std::min(own.end * tile_rows_, rows)}, workspace);
    });
  }

 private:
  // The tokens as one kind of products takes them.
  struct Staging {
    Products products;
    Index offset;  // in the scratch memory
  };

  struct Matrix {
    Constant weights;
    std::vector<float> bias;
    Products products;
    Range panels;                    // among those of all the matrices. A gate and what it multiplies have the same
    Range columns;                   // of the output
    std::optional<Index> staged_at;  // empty where the input will do as it is
    std::shared_ptr<const PackedMatrix> packed;
  };

  Index token_bytes(const Products& products) const { return depth_ / products.group * products.token_bytes; }
  Index wide_bytes(const Products& products) const { return depth_ / products.group * products.wide_bytes; }

  void add_matrix(const Constant& weights, std::vector<float> bias, bool uses_dot_products) {
    const Products products = products_of(weights.stored_type(), uses_dot_products);
    const Index columns = weights.shape()[0];
    const Index first_panel = gated_ ? 0 : panels_;
    const Index first_column = gated_ || matrices_.empty() ? 0 : matrices_.back().columns.end;
    panels_ = first_panel + divide_up(columns, width_);
    matrices_.push_back({weights,
                         std::move(bias),
                         products,
                         {first_panel, panels_},
                         {first_column, first_column + columns},
                         staging_for(products)});
    tile_rows_ = std::lcm(tile_rows_, products.tile_rows);
    traits_.transformed->weights += PackedMatrix::bytes_of(weights);
    const std::string kind =
        products.quantize == nullptr ? "f32_panels" : (uses_dot_products ? "block_dots" : "block_pairs");
    if (traits_.algorithm.empty()) traits_.algorithm = kind;
  }

  std::optional<Index> staging_for(const Products& products) {
    if (products.quantize == nullptr && norm_scale_.empty()) return std::nullopt;
    for (const Staging& staging : stagings_) {
      if (staging.products.group == products.group) return staging.offset;
    }
    stagings_.push_back({products, staged_bytes_});
    return std::exchange(staged_bytes_, staged_bytes_ + round_up(rows_ * token_bytes(products), kCacheLine));
  }

  void plan_tasks() {
    Index panel_bytes = 0;
    for (const Matrix& matrix : matrices_) {
      panel_bytes =
          gated_ ? panel_bytes + wide_bytes(matrix.products) : std::max(panel_bytes, wide_bytes(matrix.products));
    }
    const Index threads = threads_.count();
    const Index most_panels = std::max(l2_floats() * kFloatBytes / 3 / panel_bytes, Index{1});
    bands_ = std::min(round_up(divide_up(panels_, most_panels), threads), panels_);
    row_pieces_ = threads == 1 ? 1 : divide_up(4 * threads, bands_);
    const Index band_bytes = rows_ < kFewestRowsToWiden ? 0 : divide_up(panels_, bands_) * panel_bytes;
    workspace_bytes_ =
        round_up(std::max(band_bytes, std::min(rows_, kRowsStagedAtOnce) * depth_ * kFloatBytes), kCacheLine);
    traits_.scratch_bytes = staged_bytes_ + threads * workspace_bytes_;
  }

  // Not before, since a kernel is also prepared only to ask whether there is one.
  void on_bind() override {
    for (Matrix& matrix : matrices_) {
      matrix.packed =
          may_be_tied_ ? PackedMatrix::of(matrix.weights) : std::make_shared<const PackedMatrix>(matrix.weights);
    }
  }

  template <class Task>
  void for_each_in_workspace(Index tasks, const Task& task) const {
    for_each_with_scratch(threads_, tasks, {binding_.scratch.as<std::byte>() + staged_bytes_}, workspace_bytes_, task);
  }

  void stage_tokens(Index rows) const {
    if (stagings_.empty()) return;
    for_each_in_workspace(divide_up(rows, kRowsStagedAtOnce), [&](Index task, std::byte* workspace) {
      const Index first = task * kRowsStagedAtOnce;
      const Index count = std::min(kRowsStagedAtOnce, rows - first);
      const float* values = binding_.inputs[0].floats() + first * depth_;
      if (!norm_scale_.empty()) {
        auto* const normalized = reinterpret_cast<float*>(workspace);
        for (Index i = 0; i < count * depth_; i += depth_) {
          normalize_token(values + i, depth_, norm_scale_.data(), epsilon_, normalized + i);
        }
        values = normalized;
      }
      for (const auto& [products, offset] : stagings_) {
        std::byte* const to = binding_.scratch.as<std::byte>() + offset + first * token_bytes(products);
        if (products.quantize != nullptr) {
          products.quantize(values, count * depth_ / products.group, to);
        } else {
          std::copy_n(values, count * depth_, reinterpret_cast<float*>(to));
        }
      }
    });
  }

  const std::byte* token(const Matrix& matrix, Index row) const {
    const std::byte* first =
        matrix.staged_at ? binding_.scratch.as<std::byte>() + *matrix.staged_at : binding_.inputs[0].as<std::byte>();
    return first + row * token_bytes(matrix.products);
  }

  // Calls body(matrix, its own panels) for each matrix that has some of these.
  template <class Body>
  void for_matrices(Range panels, const Body& body) const {
    for (const Matrix& matrix : matrices_) {
      const Index first = matrix.panels.begin;
      const Range own{std::max(panels.begin, first) - first, std::min(panels.end, matrix.panels.end) - first};
      if (own.size() > 0) body(matrix, own);
    }
  }

  Results results(const Matrix& matrix, Range panels, Range rows) const {
    const Index column = panels.begin * width_;
    const Index at = rows.begin * columns_ + matrix.columns.begin + column;
    const bool is_gate = gated_ && &matrix == matrices_.data();
    return {.output = binding_.output.floats() + at,
            .stride = columns_,
            .rows = rows.size(),
            .columns = matrix.columns.size() - column,
            .bias = matrix.bias.empty() ? nullptr : &matrix.bias[column],
            .residual = residual_input_ && !is_gate ? binding_.inputs[*residual_input_].floats() + at : nullptr,
            .gates = gated_ && !is_gate};
  }

  void stream(Range panels, Index rows) const {
    for_matrices(panels, [&](const Matrix& matrix, Range own) {
      const Index step = rows == 1 ? own.size() : 1;  // so that further tokens find a panel in the cache
      for (Range some{own.begin, own.begin + step}; some.begin < own.end; some = {some.end, some.end + step}) {
        for (Index row = 0; row < rows; ++row) {
          matrix.products.multiply_token(matrix.packed->panels(some), token(matrix, row),
                                         results(matrix, some, {row, row + 1}));
        }
      }
    });
  }

  void multiply_band(Range panels, Range rows, std::byte* workspace) const {
    std::byte* wide = workspace;
    for_matrices(panels, [&](const Matrix& matrix, Range own) {
      matrix.products.widen(matrix.packed->panels(own), wide);
      wide += own.size() * wide_bytes(matrix.products);
    });
    for (Index first = rows.begin; first < rows.end; first += tile_rows_) {
      wide = workspace;
      for_matrices(panels, [&](const Matrix& matrix, Range own) {
        const Index step = matrix.products.tile_rows;
        for (Index row = first; row < std::min(first + tile_rows_, rows.end); row += step) {
          matrix.products.multiply_tile({wide, own.size(), depth_}, token(matrix, row),
                                        results(matrix, own, {row, std::min(row + step, rows.end)}));
        }
        wide += own.size() * wide_bytes(matrix.products);
      });
    }
  }

  const Threads& threads_;
  Index depth_;
  Index rows_;
  Index columns_;
  Index width_;
  std::vector<float> norm_scale_;
  float epsilon_;
  bool gated_;
  bool may_be_tied_;
  std::optional<std::size_t> residual_input_;
  std::vector<Matrix> matrices_;
  std::vector<Staging> stagings_;
  Index staged_bytes_ = 0;
  Index panels_ = 0;
  Index tile_rows_ = 1;  // whole tiles of every matrix
  Index bands_ = 1;
  Index row_pieces_ = 1;  // into which a band's tokens are cut, where there are too few bands for the threads
  Index workspace_bytes_ = 0;
};

class EmbeddingKernel : public Kernel {
 public:
  explicit EmbeddingKernel(const Request& request)
      : threads_(request.threads),
        table_(constant_input(request, 0)),
        products_(products_of(table_.stored_type(), false)),
        rows_(request.problem.output[0]) {
    traits_ = uniform_traits("lookup", request.problem, Layout::channels_first);
    traits_.packed = {0};
  }

  void run() override {
    const std::span tokens(binding_.inputs[Embedding::kIndexInput].as<std::int64_t>(), binding_.rows_in_use(rows_));
    const Index vocabulary = table_.shape()[0];
    const Index features = table_.shape()[1];
    for (const Index token : tokens) {  // here, since a task must not throw
      if (token < 0 || token >= vocabulary) fail("token {} is not among the {} of the vocabulary", token, vocabulary);
    }
    threads_.for_ranges(std::ssize(tokens), features * width_, [&](Range own) {
      for (Index i = own.begin; i < own.end; ++i) {
        const Index row = tokens[i];
        products_.read_column(packed_->panels({row / width_, row / width_ + 1}), row % width_,
                              binding_.output.floats() + i * features);
      }
    });
  }

 private:
  void on_bind() override { packed_ = PackedMatrix::of(table_); }

  const Threads& threads_;
  Constant table_;
  Products products_;
  Index rows_;
  Index width_ = PackedMatrix::panel_width();
  std::shared_ptr<const PackedMatrix> packed_;
};

}  // namespace

KernelPtr prepare(const Embedding& /*embedding*/, const Request& request) {
  return std::make_unique<EmbeddingKernel>(request);
}

KernelPtr prepare(const Projection& projection, const Request& request) {
  Layer layer{.epsilon = projection.epsilon, .gated = projection.gated, .may_be_tied = projection.matrices == 1};
  for (Index i = 0; i < projection.matrices; ++i) {
    layer.matrices.push_back(constant_input(request, Projection::matrix_input(i)));
    if (projection.has_biases) layer.biases.push_back(constant_input(request, projection.bias_input(i)));
  }
  if (projection.normalizes) layer.norm_scale = constant_input(request, projection.scale_input());
  if (projection.adds_residual) layer.residual_input = projection.residual_input();
  return std::make_unique<ProjectionKernel>(layer, request);
}

KernelPtr prepare_gemm_in_blocks(const Request& request) {
  const Problem& problem = request.problem;
  const bool adds_residual = problem.basic_epilogue().residual;
  if (problem.epilogue.size() > (adds_residual ? 1 : 0)) decline_operator(problem);
  Layer layer{.matrices = {request.parameters.weights.value().stored_as(storage_type(problem.precision))}};
  if (request.parameters.bias) layer.biases = {*request.parameters.bias};
  if (adds_residual) layer.residual_input = 1;
  return std::make_unique<ProjectionKernel>(layer, request);
}

}  // namespace ridge::simd::language
