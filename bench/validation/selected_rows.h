#pragma once

#include <set>
#include <vector>

#include "bench/validation/output_parts.h"
#include "graphs/ir/graph.h"

namespace ridge {

// A detector that picks its own boxes has an output row for each index that a TopK gives. Where scores tie, or nearly,
// right engines give those rows in other orders, or give other rows, and their indices cannot be seen. So this lists
// the rows that any near tie would give, by running reference on the layers after each TopK with its runners-up in
// place of its winners. Each row of an engine must then be one of those, whose score suits its rank.
class SelectedRows {
 public:
  // `expected` are the graph's outputs at this precision, and must outlive this, as must `parts`.
  SelectedRows(const Graph& graph, const std::vector<Tensor>& expected, const std::vector<OutputParts>& parts,
               Precision precision);

  // The outputs that are made of such rows. There are none unless indices select real numbers.
  const std::set<std::size_t>& outputs() const { return outputs_; }

  // Runs reference. Until then, the two functions below change nothing.
  void list_candidates(const Graph& graph, const std::vector<Tensor>& inputs);

  // The expected outputs, with the right rows that are nearest to those given. No row is used twice.
  std::vector<Tensor> nearest_to(const std::vector<Tensor>& given) const;
  // For ExpectedOutput::rounded_otherwise: `others`, with rows that are as far from those of `nearest` as rounding, and
  // not their order, has put them from those expected.
  std::vector<Tensor> aligned_with(const std::vector<Tensor>& nearest, std::vector<Tensor> others) const;

 private:
  struct Element {
    std::size_t output;
    Index position;
  };

  // A row of one run.
  struct Candidate {
    std::size_t run;
    Index row;
  };

  bool is_choice(const Node& node) const;
  Graph evaluated_up_to_choices(Graph graph, const std::vector<Tensor>& inputs, Index threads) const;
  void run_each_choice(Graph rest);
  float value(const Candidate& candidate, std::size_t element) const;
  Candidate take_nearest(Index row, const std::vector<Tensor>& given, std::vector<bool>& taken) const;

  const std::vector<Tensor>& expected_;
  const std::vector<OutputParts>& parts_;
  Precision precision_;
  std::vector<bool> discrete_;
  std::set<std::size_t> outputs_;
  ValueId scores_ = 0;  // the values of the TopK that decides the rows. There is a row for each
  Index ranks_ = 1;     // how many it picks from each of its lines
  Index most_runs_ = 0;
  std::vector<std::vector<Element>> rows_;
  std::vector<std::vector<float>> scales_;  // of the errors in each output
  std::vector<double> slacks_;              // for each line, how near a score must be to tie
  std::vector<std::vector<Tensor>> runs_;   // the outputs of each, and then its scores. The first has the winners
};

}  // namespace ridge
