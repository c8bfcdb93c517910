#pragma once

#include <set>
#include <string>
#include <string_view>

// A benchmark program on a target, and what it and the desk say to each other. The desk sends the names of the rows to
// leave out, an empty line, and then a line now and again. Reports come back among the program's usual output.
namespace ridge {

inline constexpr const char* kAgentFlag = "--agent";
inline constexpr std::string_view kReportMark = "\036ridge report ";
inline constexpr double kHeartbeatSeconds = 10;

// Returns the rows to leave out. From now on, this process and its workers end when the desk hangs up or falls silent.
std::set<std::string> listen_to_controller();

void send_to_controller(std::string report);

}  // namespace ridge
