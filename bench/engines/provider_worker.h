#pragma once

namespace ridge {

// The only argument of a program that was started as a worker.
inline constexpr const char* kProviderWorkerFlag = "--ridge-worker";

// Runs networks on Ridge's executor, as the harness asks, until it hangs up.
int provider_worker_main();

}  // namespace ridge
