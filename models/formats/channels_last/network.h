#pragma once

#include <map>
#include <utility>

#include "graphs/ir/builder.h"

// What TensorFlow and TFLite share: their operators, on images of [batch, height, width, channels].
namespace ridge::channels_last {

// The orders that move the channels of an image or a volume to the end, and back.
Shape channels_last_order(Index rank);
inline Shape channels_first_order(Index rank) { return inverse_order(channels_last_order(rank)); }

// A tensor of the file. Ridge's operators on images and volumes are channels-first, so such a tensor stays in that
// order until an operator needs the file's.
struct Operand {
  ValueId value = 0;
  Index transposed_rank = 0;  // if this is not 0, `value` has so many axes, with the file's last in second place
  bool varies = false;        // it depends on the values of the model's inputs
  bool from_shape = false;    // it is computed from the shape of a tensor

  // Another value that is held in the same order.
  Operand with(ValueId other) const { return {other, transposed_rank}; }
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
  // Fewer axes are first raised to `rank`, as broadcasting does.
  ValueId transposed(const Operand& x, Index rank);

  // The operands in one order, which is transposed if any of them is and none has more axes than that one.
  std::vector<Operand> aligned(std::vector<Operand> operands);

  Builder builder;
  Resizing resizing;

 private:
  ValueId reordered(ValueId value, const Shape& order);

  std::map<std::pair<ValueId, Shape>, ValueId> reorderings_;  // so that each is made once
};

}  // namespace ridge::channels_last
