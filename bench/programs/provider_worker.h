#pragma once

#include "bench/worker/worker.h"

namespace ridge {

// Runs networks on Ridge's executor, or single kernels, as the harness asks, until it hangs up.
int provider_worker_main();

}  // namespace ridge
