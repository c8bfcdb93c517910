#include "models/formats/common/einsum.h"

#include <span>
#include <string_view>

#include "graphs/ir/decompositions.h"
#include "support/error.h"

namespace ridge {
namespace {

bool has(std::string_view labels, char label) { return labels.find(label) != std::string_view::npos; }

template <class Test>
std::string those(std::string labels, const Test& test) {
  std::erase_if(labels, [&](char label) { return !test(label); });
  return labels;
}

// The same term with each label once.
EinsumTerm with_diagonals_taken(Builder& builder, const EinsumTerm& term) {
  const Shape shape = builder.shape(term.value);
  for (std::size_t second = 0; second < shape.size(); ++second) {
    const char label = term.labels[second];
    const std::size_t first = term.labels.find(label);
    if (first == second) continue;
    if (shape[first] != shape[second]) fail("its input of {} has no diagonal", shape_text(shape));
    // With the two axes last and merged, the diagonal is a slice.
    std::string labels = term.labels;
    Shape order = natural_order(std::ssize(shape));
    for (const std::size_t axis : {second, first}) {
      labels.erase(axis, 1);
      order.erase(order.begin() + static_cast<Index>(axis));
      order.push_back(static_cast<Index>(axis));
    }
    Shape merged = in_order(shape, order);
    merged.pop_back();
    merged.back() = -1;
    const ValueId squares = builder.reshape(transpose(builder, term.value, order), merged);
    return with_diagonals_taken(builder,
                                {slice(builder, squares, -1, 0, kMaxElements, shape[first] + 1), labels + label});
  }
  return term;
}

// Sums over the axes that `labels` lacks, and puts the rest in its order.
ValueId arrange(Builder& builder, const EinsumTerm& term, const std::string& labels) {
  const std::string kept = those(term.labels, [&](char label) { return has(labels, label); });
  if (kept.size() != labels.size()) fail("its result has an axis that no input has");
  Shape summed;
  for (Index axis = 0; axis < std::ssize(term.labels); ++axis) {
    if (!has(labels, term.labels[axis])) summed.push_back(axis);
  }
  Shape order;
  for (const char label : labels) order.push_back(static_cast<Index>(kept.find(label)));
  return transpose(builder, reduce(builder, Reduce::sum, term.value, summed, false), order);
}

EinsumTerm contract(Builder& builder, const EinsumTerm& x, const EinsumTerm& y, const std::string& needed) {
  const std::string shared = those(x.labels, [&](char label) { return has(y.labels, label) && has(needed, label); });
  const std::string inner = those(x.labels, [&](char label) { return has(y.labels, label) && !has(needed, label); });
  const std::string rows = those(x.labels, [&](char label) { return !has(y.labels, label) && has(needed, label); });
  const std::string columns = those(y.labels, [&](char label) { return !has(x.labels, label) && has(needed, label); });
  const auto sizes = [&](const EinsumTerm& term, const std::string& labels) {
    Shape found;
    for (const char label : labels) found.push_back(builder.shape(term.value)[term.labels.find(label)]);
    return found;
  };
  const auto matrices = [&](const EinsumTerm& term, const std::string& down, const std::string& across) {
    Shape shape = sizes(term, shared);
    shape.insert(shape.end(), {element_count(sizes(term, down)), element_count(sizes(term, across))});
    return builder.reshape(arrange(builder, term, shared + down + across), shape);
  };
  const ValueId left = matrices(x, rows, inner);
  const ValueId product = matmul(builder, left, matrices(y, inner, columns));
  Shape shape = builder.shape(product);
  shape.resize(shared.size());
  for (const Shape& part : {sizes(x, rows), sizes(y, columns)}) shape.insert(shape.end(), part.begin(), part.end());
  return {builder.reshape(product, shape), shared + rows + columns};
}

}  // namespace

ValueId einsum(Builder& builder, const std::vector<EinsumTerm>& terms, const std::string& result) {
  std::vector<EinsumTerm> factors;
  std::string later;
  for (const EinsumTerm& term : terms) {
    if (term.labels.size() != builder.shape(term.value).size()) fail("its equation does not match its inputs");
    later += factors.emplace_back(with_diagonals_taken(builder, term)).labels;
  }
  EinsumTerm product = factors.at(0);
  later.erase(0, product.labels.size());
  for (const EinsumTerm& term : std::span(factors).subspan(1)) {
    later.erase(0, term.labels.size());
    product = contract(builder, product, term, later + result);
  }
  return arrange(builder, product, result);
}

}  // namespace ridge
