#pragma once

#include <memory>

#include "formats/tensorflow/schema.pb.h"
#include "models/formats/channels_last/layer.h"

namespace ridge::tensorflow {

channels_last::Numbers numbers_of(schema::Type type);
// The values of a type of integer of at most 16 bits.
std::optional<Range> narrow_range(schema::Type type);

// A size that is left open is -1.
Shape read_dimensions(const schema::Dimensions& dimensions);

// The values stay in the message, which the constant keeps alive.
Constant read_literal(const std::shared_ptr<const schema::Literal>& literal);

}  // namespace ridge::tensorflow
