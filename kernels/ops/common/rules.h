#pragma once

#include "kernels/ops/common/operator.h"
#include "kernels/types/layout.h"

// What the shape and type rules of operators share. Each throws InputError with the cause.
namespace ridge {

void check_input_count(Shapes inputs, std::size_t least, std::size_t most);
void check_axis(Index axis, const Shape& shape);
void check_groups(Index groups, Index channels);
void check_epsilon(float epsilon);

const Shape& only_input(Shapes inputs);
ImageShape only_image(Shapes inputs);

// The inputs have one rank, and an axis of size 1 is broadcast.
Shape broadcast_shape(Shapes inputs);
// The same where only the others may be broadcast, to the shape of the first.
const Shape& broadcast_to_first(Shapes inputs);

DataType common_type(Types inputs);
// The same, but not boolean.
DataType common_number_type(Types inputs);
// The same, for real numbers alone.
DataType real_type(Types inputs);

}  // namespace ridge
