#include "bench/remote/agent.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <thread>

#include "bench/worker/worker.h"
#include "support/error.h"

namespace ridge {

std::set<std::string> listen_to_controller() {
  constexpr double kTimeoutSeconds = 6 * kHeartbeatSeconds;
  const auto next_line = [controller = std::make_shared<Channel>(FileDescriptor(STDIN_FILENO))]() -> std::string {
    try {
      if (const std::optional<std::string> line = controller->receive(kTimeoutSeconds)) return *line;
    } catch (const Channel::TimedOut&) {
    }
    _exit(kExitFinding);
  };
  std::set<std::string> rows;
  for (std::string row; !(row = next_line()).empty();) rows.insert(row);
  std::thread([next_line] {
    for (;;) next_line();
  }).detach();
  return rows;
}

void send_to_controller(std::string report) {
  std::ranges::replace(report, '\n', ' ');
  fmt::print("{}{}\n", kReportMark, report);
  std::fflush(stdout);
}

}  // namespace ridge
