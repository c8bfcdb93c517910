#pragma once

#include <bit>
#include <functional>
#include <vector>

#include "kernels/providers/opencl/formats.h"
#include "kernels/providers/opencl/launch_description.h"
#include "kernels/providers/opencl/session.h"

namespace ridge::opencl {

// As an argument, the session's BadIndex.
struct IndexCheck {
  bool awaited;  // false if the indices are known to be valid, which saves reading it back
};

// A program's kernel with all its arguments set, ready to be queued again and again.
class Launch {
 public:
  // The kernel's first parameter is its Header; `arguments` are the rest. A Buffer is passed as its whole memory.
  template <class... Arguments>
  Launch(Session& session, Program& program, Index tasks, const Arguments&... arguments)
      : session_(&session), program_(&program), kernel_(program.make_kernel()), arguments_(1) {
    (add(arguments), ...);
    complete(tasks);
  }

  void enqueue() const;
  LaunchDescription description() const;

 private:
  static constexpr std::string_view kSettingArgument = "setting an argument";

  template <class Value>
  void set(cl_uint position, const Value& value) {
    static_assert(std::is_trivially_copyable_v<Value> && alignof(Value) == 4, "kernels take 32-bit values");
    check(kernel_.setArg(position, value), kSettingArgument);
    const auto words = std::bit_cast<std::array<std::int32_t, sizeof(value) / 4>>(value);
    arguments_[position].words.assign(words.begin(), words.end());
  }
  template <class Value>
  void add(const Value& value) {
    arguments_.emplace_back();
    set(arguments_.size() - 1, value);
  }
  void add(const Buffer& buffer) { add(static_cast<const Memory&>(*buffer.memory)); }
  void add(const Operand& operand);
  void add(const Memory& memory);
  void add(const IndexCheck& index_check);
  void set_tasks(Index tasks);
  void complete(Index tasks);

  Session* session_;
  Program* program_;
  cl::Kernel kernel_;
  std::vector<LaunchDescription::Argument> arguments_;
  Header header_{};
  Index tensors_ = 0;
  std::array<std::size_t, 2> items_{};
  bool checks_indices_ = false;
};

using Launches = std::vector<Launch>;

template <class... Arguments>
Launches one_launch(Session& session, Program& program, Index tasks, const Arguments&... arguments) {
  Launches launches;
  launches.emplace_back(session, program, tasks, arguments...);
  return launches;
}

using LayOut = std::function<Launches(const Binding&)>;

// All that makes a kernel, so that a larger one can have it as a part.
struct KernelPlan {
  KernelTraits traits;
  LayOut lay_out;
};

// A kernel that queues the launches which `lay_out` makes for its buffers. It keeps `lay_out` alive, and with it any
// memory that `lay_out` captures.
KernelPtr make_queued_kernel(const Request& request, KernelTraits traits, LayOut lay_out);

inline KernelPtr make_queued_kernel(const Request& request, KernelPlan work) {
  return make_queued_kernel(request, std::move(work.traits), std::move(work.lay_out));
}

}  // namespace ridge::opencl
