#pragma once

#include <string>

namespace ridge {

// From now on, a message that quotes this argument of the command line, or its start, has `shown` for it.
void hide_in_messages(const std::string& argument, const std::string& shown);

std::string with_secrets_hidden(std::string message);

}  // namespace ridge
