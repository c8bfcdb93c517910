#pragma once

#include "models/core/model.h"

namespace ridge {

// `source` is a zoo name or a path. Weights that the model lacks become synthetic. No weight is read until a kernel
// needs it, so this is quick. Throws InputError with the file and the cause.
Model load_model(const std::string& source, const ModelOptions& options = {});

// Short names for reports: each source's stem, with its extension or folders where stems collide.
std::vector<std::string> model_labels(const std::vector<std::string>& sources);

}  // namespace ridge
