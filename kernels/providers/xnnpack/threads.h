#pragma once

#include <pthreadpool.h>

#include "kernels/runtime/threads.h"

// XNNPACK runs only on a pthreadpool.
namespace ridge::xnnpack {

std::unique_ptr<ThreadPool> make_pthreadpool(Index threads);

// Null for one thread. Throws Unsupported if the threads are another provider's.
pthreadpool_t pthreadpool_of(const Threads& threads);

// What a row must say if it gets fewer threads than it asked for; otherwise empty.
std::string remark_on(const Threads& threads);

}  // namespace ridge::xnnpack
