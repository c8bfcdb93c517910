#pragma once

#include "formats/tflite/schema_generated.h"
#include "support/numeric/tensor.h"

namespace ridge::tflite {

// The row-major position, in a tensor of this shape, of each value that its sparse representation stores. The file has
// room for at most `most` of them. Throws InputError if the representation is invalid.
Shape stored_positions(const Shape& shape, const schema::Sparsity& sparsity, Index most);

}  // namespace ridge::tflite
