#pragma once

#include <memory>

#include "formats/tensorflow/schema.pb.h"
#include "models/formats/channels_last/layer.h"

namespace ridge::tensorflow {

channels_last::ElementKind element_kind_of(schema::Type type);
// The range of an integer type of at most 16 bits.
std::optional<Range> small_integer_range(schema::Type type);

// A dynamic dimension is -1.
Shape read_dimensions(const schema::Dimensions& dimensions);

// The values stay in the message, which the constant keeps alive.
Constant read_literal(const std::shared_ptr<const schema::Literal>& literal);

}  // namespace ridge::tensorflow
