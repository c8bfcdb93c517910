#include "kernels/providers/xnnpack/threads.h"

#include "support/error.h"
#include "support/system/machine.h"

namespace ridge::xnnpack {
namespace {

// A pthreadpool waits for each of its threads, and spins through whole time slices while it does. With more threads
// than CPUs that would be most of a run, so it gets at most one thread for each CPU.
class Pthreadpool : public ThreadPool {
 public:
  explicit Pthreadpool(Index threads)
      : pool_(pthreadpool_create(std::min(threads, std::ssize(allowed_cpus()))), pthreadpool_destroy) {
    if (pool_ == nullptr) fail<std::runtime_error>("cannot start {} threads", threads);
  }

  pthreadpool_t get() const { return pool_.get(); }

  void run(Index tasks, Call call, void* context) override {
    pthreadpool_parallelize_1d(get(), call, context, tasks, PTHREADPOOL_FLAG_DISABLE_DENORMALS);
  }

 private:
  std::unique_ptr<pthreadpool, decltype(&pthreadpool_destroy)> pool_;
};

}  // namespace

std::unique_ptr<ThreadPool> make_pthreadpool(Index threads) { return std::make_unique<Pthreadpool>(threads); }

pthreadpool_t pthreadpool_of(const Threads& threads) {
  if (threads.pool() == nullptr) return nullptr;
  const auto* own = dynamic_cast<const Pthreadpool*>(threads.pool());
  if (own == nullptr) fail<Unsupported>("XNNPACK cannot borrow another provider's threads");
  return own->get();
}

std::string remark_on(const Threads& threads) {
  const auto used = static_cast<Index>(pthreadpool_get_threads_count(pthreadpool_of(threads)));
  return used == threads.count() ? "" : fmt::format("only {} threads used", used);
}

}  // namespace ridge::xnnpack
