#include "support/system/memory.h"

#include <malloc.h>
#include <sys/mman.h>
#include <sys/prctl.h>

#include <algorithm>
#include <cstring>
#include <new>

#include "support/error.h"

namespace ridge {
namespace {

constexpr Index kHugePage = Index{2} << 20;

// Address space, whose pages cost nothing until they are written.
struct Region {
  explicit Region(Index bytes)
      : size(bytes + kHugePage),
        start(mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)),
        used(-reinterpret_cast<std::intptr_t>(start) & (kHugePage - 1)) {
    if (start == MAP_FAILED) throw std::bad_alloc();
    madvise(start, size, MADV_HUGEPAGE);
  }
  Region(const Region&) = delete;
  Region& operator=(const Region&) = delete;
  ~Region() { munmap(start, size); }

  Index size;
  void* start;
  Index used;
};

}  // namespace

AlignedMemory::AlignedMemory(Index bytes) {
  const bool huge = bytes >= kHugePage;
  void* memory = nullptr;
  if (posix_memalign(&memory, huge ? kHugePage : kCacheLine, std::max(bytes, Index{1})) != 0) throw std::bad_alloc();
  memory_.reset(static_cast<std::byte*>(memory));
  if (huge) madvise(memory, bytes, MADV_HUGEPAGE);
  std::memset(memory, 0, bytes);
}

std::shared_ptr<std::byte> consecutive_memory(Index bytes) {
  constexpr Index kRegionBytes = Index{256} << 20;
  thread_local std::weak_ptr<Region> latest;
  std::shared_ptr<Region> region = latest.lock();
  if (region == nullptr || region->used + bytes > region->size) {
    latest = region = std::make_shared<Region>(std::max(bytes, kRegionBytes));
  }
  std::byte* const first = static_cast<std::byte*>(region->start) + region->used;
  region->used += round_up(bytes, kCacheLine);
  return {region, first};
}

void disable_huge_pages() {
  if (prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0) != 0) fail<Unsupported>("this system cannot switch huge pages off");
}

void release_free_memory() { malloc_trim(0); }

}  // namespace ridge
