#pragma once

#include <string>

namespace ridge {

// From now on, a message that quotes this command-line argument, or the start of it, prints `shown` in its place.
void hide_in_messages(const std::string& argument, const std::string& shown);

std::string with_secrets_hidden(std::string message);

}  // namespace ridge
