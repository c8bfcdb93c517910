#pragma once

#include <map>
#include <utility>

#include "graphs/ir/builder.h"

// What TensorFlow and TFLite share: their operators, on images of [batch, height, width, channels].
namespace ridge::channels_last {

// A tensor of the file. Ridge's image operators are channels-first, so an image stays in that order until an operator
// needs the file's.
struct Operand {
  ValueId value = 0;
  bool transposed = false;  // `value` has the file's axes in the order 0, 3, 1, 2
  bool varies = false;      // it depends on the values of the model's inputs
  bool from_shape = false;  // it is computed from the shape of a tensor

  // Another value that is held in the same order.
  Operand with(ValueId other) const { return {other, transposed}; }
  // Where an axis of the file's lies in `value`.
  Index held_axis(Index axis) const;
  // A list with an entry for each of the file's axes, in the order of `value`.
  Shape held_order(const Shape& list) const;
};

// How the inputs differ from those that the file's constants were written for.
struct Resizing {
  Index declared_batch = 1;
  Index batch = 1;
  bool image = false;

  bool changes_batch() const { return batch != declared_batch; }
};

class Network {
 public:
  // As the file has it.
  Shape shape(const Operand& x) const;
  ValueId in_file_order(const Operand& x);
  // Fewer than four axes are first raised to four, as broadcasting does.
  ValueId transposed(const Operand& x);

  // The operands in one order, which is transposed if any of them is and none has too many axes.
  std::vector<Operand> aligned(std::vector<Operand> operands);

  Builder builder;
  Resizing resizing;

 private:
  ValueId reordered(ValueId value, const Shape& order);

  std::map<std::pair<ValueId, Shape>, ValueId> reorderings_;  // so that each is made once
};

}  // namespace ridge::channels_last
