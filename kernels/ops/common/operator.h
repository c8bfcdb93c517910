#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "support/numeric/tensor.h"

// An operator is a struct of attributes, with one meaning on channels-first shapes. It has these members:
//
//   kName           its name in reports
//   output_shape    the shape rule, which throws InputError where the inputs do not fit. It does not see weights
//   attributes      the text form. It leaves out nothing that changes the result, since it keys cached outputs
//
// and those of these that it needs:
//
//   output_type     the type rule. Without one, it takes real numbers and gives them
//   output_shapes, output_types
//                   in place of the two rules, for several outputs
//   macs            its cost in multiply-accumulates, if it is a convolution or a matrix product
//   operations      its cost otherwise, in arithmetic operations
//   weight_shape    if its second input is constant weights, and a third may be a bias for each index of their axis 0
//   kIndexInput     the position of an input that holds indices, and not values
//   decompose       the same in simpler operators, or nothing if it has no simpler form with these attributes. No
//                   decomposition leads back to the operator that it replaces
//   kComposite      true if that decomposition is its definition. It then needs no kernel and no writer
//   is_composite    the same, where that depends on its attributes
namespace ridge {

using Shapes = std::span<const Shape>;
using Types = std::span<const DataType>;  // logical types: f32 stands for every real type

class Term;
using Terms = const std::vector<Term>&;

}  // namespace ridge
