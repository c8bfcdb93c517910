#pragma once

#include "models/formats/common/format.h"

namespace ridge::tflite {

inline constexpr std::uint32_t kSchemaVersion = 3;

// One FlatBuffer, of built-in operators alone.
Written write(const Graph& graph, const Path& name);

bool keeps_whole(const Graph& graph, const Node& node);

}  // namespace ridge::tflite
