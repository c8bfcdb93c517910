#include "support/system/memory.h"

#include <malloc.h>
#include <sys/mman.h>
#include <sys/prctl.h>

#include <algorithm>
#include <cstring>
#include <new>

#include "support/error.h"

namespace ridge {

AlignedMemory::AlignedMemory(Index bytes) {
  constexpr Index kHugePage = Index{2} << 20;
  const bool huge = bytes >= kHugePage;
  void* memory = nullptr;
  if (posix_memalign(&memory, huge ? kHugePage : kCacheLine, std::max(bytes, Index{1})) != 0) throw std::bad_alloc();
  memory_.reset(static_cast<std::byte*>(memory));
  if (huge) madvise(memory, bytes, MADV_HUGEPAGE);
  std::memset(memory, 0, bytes);
}

void disable_huge_pages() {
  if (prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0) != 0) fail<Unsupported>("this system cannot switch huge pages off");
}

void release_free_memory() { malloc_trim(0); }

}  // namespace ridge
