#pragma once

#include <memory>

#include "formats/tensorflow/schema.pb.h"
#include "models/formats/channels_last/layer.h"

namespace ridge::tensorflow {

// Nothing for a type that Ridge does not have.
std::optional<DataType> data_type(schema::Type type);
// The inverse, for any type but qint8.
schema::Type schema_type(DataType type);

// A dynamic dimension is -1.
Shape read_dimensions(const schema::Dimensions& dimensions);

// The values stay in the message, which the constant keeps alive.
Constant read_literal(const std::shared_ptr<const schema::Literal>& literal);

}  // namespace ridge::tensorflow
