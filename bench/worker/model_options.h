#pragma once

#include "bench/worker/protocol.h"
#include "models/core/model.h"

namespace ridge {

// The fields of a request that choose what is read, as the readers take them.
ModelOptions model_options(const protocol::Load& request);

}  // namespace ridge
