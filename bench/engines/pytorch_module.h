#pragma once

#include "models/formats/common/format.h"

namespace ridge {

// PyTorch has no format for a network but Python. This writes the source of a torch.nn.Module, and its weights as raw
// bytes, which only adapters/pytorch_adapter.py reads. So it is not in the table of formats.
const Format& pytorch_module_format();

}  // namespace ridge
