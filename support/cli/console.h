#pragma once

#include <string_view>

// Everything here goes to standard error, which leaves standard output to results.
namespace ridge {

// Prints "LEVEL: MESSAGE" on one line.
void tell(std::string_view level, std::string_view message);
inline void warn(std::string_view message) { tell("warning", message); }
inline void note(std::string_view message) { tell("note", message); }

// One line that the next replaces. It shows only on a terminal.
void show_progress(std::string_view message);
void clear_progress();

}  // namespace ridge
