#include "models/formats/common/pooling.h"

#include <algorithm>
#include <limits>

#include "graphs/ir/decompositions.h"

namespace ridge {

Slide padded_to_full_ceiling(Slide slide, Index input) {
  slide.check();
  const Index room = slide.pad_before + input + slide.pad_after - slide.span();
  if (room > -slide.stride) slide.pad_after += round_up(std::max(room, Index{0}), slide.stride) - room;
  return slide;
}

ValueId pool_with_empty_windows(Builder& builder, ValueId x, Pool pool, std::optional<float> empty_average) {
  const Shape input = builder.shape(x);
  if (input.size() != 4 || (pool.kind == Pool::average && !empty_average)) return builder.add(pool, {x});
  Shape empty_before(4);
  Shape empty_after(4);
  for (const int axis : {0, 1}) {
    Slide& slide = pool.window[axis];
    const Index size = input[2 + axis];
    const Index count = slide.output_size(size);
    const Range touching{divide_up(std::max(slide.pad_before - slide.span() + 1, Index{0}), slide.stride),
                         std::min(count, divide_up(slide.pad_before + size, slide.stride))};
    if (touching.size() < 1) continue;
    empty_before[2 + axis] = touching.begin;
    empty_after[2 + axis] = count - touching.end;
    const Index dropped = empty_after[2 + axis] * slide.stride;
    x = slice(builder, x, 2 + axis, std::max(slide.source(touching.begin), Index{0}), size);
    slide.pad_before = std::max(-slide.source(touching.begin), Index{0});
    slide.pad_after = std::max(slide.pad_after - dropped, Index{0});
    pool.overhang[axis] = std::max(pool.overhang[axis] - dropped, Index{0});
  }
  const float value = pool.kind == Pool::max ? std::numeric_limits<float>::lowest() : empty_average.value_or(0);
  return pad(builder, builder.add(pool, {x}), empty_before, empty_after, PadMode::constant, value);
}

}  // namespace ridge
