#include "support/system/memory.h"

#include <malloc.h>
#include <sys/mman.h>

#include <algorithm>
#include <cstring>
#include <new>

#include "kernels/runtime/optimisations.h"

namespace ridge {

AlignedMemory::AlignedMemory(Index bytes) {
  constexpr Index kHugePage = Index{2} << 20;
  const bool huge = bytes >= kHugePage;
  void* memory = nullptr;
  if (posix_memalign(&memory, huge ? kHugePage : kCacheLine, std::max(bytes, Index{1})) != 0) throw std::bad_alloc();
  memory_.reset(static_cast<std::byte*>(memory));
  if (huge) madvise(memory, bytes, uses(Optimisation::huge_pages) ? MADV_HUGEPAGE : MADV_NOHUGEPAGE);
  std::memset(memory, 0, bytes);
}

void release_free_memory() { malloc_trim(0); }

}  // namespace ridge
