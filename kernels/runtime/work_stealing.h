#pragma once

#include "kernels/runtime/threads.h"

namespace ridge {

// Ridge's own pool. A thread starts on its own contiguous range of tasks, then steals from the ends of the others'.
// Nobody waits for a thread that has no task in hand, so one that has lost its CPU does not hold up the rest.
std::unique_ptr<ThreadPool> make_work_stealing_pool(Index threads);

}  // namespace ridge
