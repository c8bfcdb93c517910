#pragma once

#include <string>
#include <vector>

namespace ridge {

// The only argument of a program that was started as a worker.
inline constexpr const char* kProviderWorkerFlag = "--ridge-worker";

// That of this very program, which has any providers that it added.
std::vector<std::string> provider_worker_command();

// Runs networks on Ridge's executor, or single kernels, as the harness asks, until it hangs up.
int provider_worker_main();

}  // namespace ridge
