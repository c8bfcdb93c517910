#pragma once

#include <set>
#include <string>
#include <string_view>

// The agent is a benchmark program that runs on a remote target. The controller sends it the names of the rows to skip,
// an empty line, and then a heartbeat line at intervals. The agent sends reports back as marked lines in its usual
// output.
namespace ridge {

inline constexpr const char* kAgentFlag = "--agent";
inline constexpr std::string_view kReportMark = "\036ridge report ";
inline constexpr double kHeartbeatSeconds = 10;

// Returns the rows to skip. From now on, this process and its workers exit if the controller disconnects or its
// heartbeat stops.
std::set<std::string> listen_to_controller();

void send_to_controller(std::string report);

}  // namespace ridge
