#pragma once

#include "models/formats/common/format.h"

namespace ridge::huggingface {

// A folder with a config.json and safetensors, as Transformers saves a language model.
Format format();

}  // namespace ridge::huggingface
