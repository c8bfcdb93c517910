#include "kernels/runtime.h"

#include "kernels/provider.h"

namespace ridge {

Runtime::Runtime(const Provider& provider, Index thread_count, const Choices& choices)
    : device(provider.has_device() ? &provider.open_device(choices, thread_count) : nullptr),
      threads(thread_count, provider.make_thread_pool),
      algorithm(choices.algorithm) {}

}  // namespace ridge
