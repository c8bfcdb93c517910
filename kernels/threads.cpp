#include "kernels/threads.h"

#include <pthreadpool.h>

#if defined(__x86_64__)
#include <xmmintrin.h>
#endif

#include "support/error.h"

namespace ridge {
namespace {

#if defined(__x86_64__)
constexpr std::uint64_t kFlushBits = 0x8040;  // MXCSR: flush to zero, denormals are zero
std::uint64_t read_control() { return _mm_getcsr(); }
void write_control(std::uint64_t bits) { _mm_setcsr(static_cast<unsigned>(bits)); }
#elif defined(__aarch64__)
constexpr std::uint64_t kFlushBits = 1 << 24;  // FPCR.FZ
std::uint64_t read_control() {
  std::uint64_t bits = 0;
  asm volatile("mrs %0, fpcr" : "=r"(bits));
  return bits;
}
void write_control(std::uint64_t bits) { asm volatile("msr fpcr, %0" : : "r"(bits)); }
#else
#error "Ridge runs on x86-64 and AArch64"
#endif

}  // namespace

std::uint64_t flush_denormals() {
  const std::uint64_t former = read_control();
  if ((former & kFlushBits) != kFlushBits) write_control(former | kFlushBits);
  return former;
}

FlushedDenormals::~FlushedDenormals() {
  if ((former_ & kFlushBits) != kFlushBits) write_control(former_);
}

Threads::Threads(Index count, Dispatcher dispatcher) : count_(count), dispatcher_(dispatcher) {
  if (count == 1 || dispatcher != nullptr) return;
  pool_ = pthreadpool_create(count);
  if (pool_ == nullptr) fail<std::runtime_error>("cannot start {} threads", count);
}

Threads::~Threads() { pthreadpool_destroy(pool_); }

void Threads::dispatch(Index tasks, Call call, void* context) const {
  const FlushedDenormals flushed;
  if (count_ == 1 || tasks <= 1) {
    for (Index i = 0; i < tasks; ++i) call(context, i);
  } else if (dispatcher_ != nullptr) {
    dispatcher_(count_, tasks, call, context);
  } else {
    pthreadpool_parallelize_1d(pool_, call, context, tasks, PTHREADPOOL_FLAG_DISABLE_DENORMALS);
  }
}

}  // namespace ridge
