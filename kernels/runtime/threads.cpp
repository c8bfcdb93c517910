#include "kernels/runtime/threads.h"

#if defined(__x86_64__)
#include <xmmintrin.h>
#endif

#include "kernels/runtime/work_stealing.h"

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

Threads::Threads(Index count, ThreadPool::Factory make_pool) : count_(count) {
  if (count > 1) pool_ = make_pool != nullptr ? make_pool(count) : make_work_stealing_pool(count);
}

void Threads::dispatch(Index tasks, ThreadPool::Call call, void* context) const {
  const FlushedDenormals flushed;
  if (count_ > 1 && tasks > 1) return pool_->run(tasks, call, context);
  for (Index i = 0; i < tasks; ++i) call(context, i);
}

}  // namespace ridge
