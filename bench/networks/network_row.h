#pragma once

#include "bench/harness/harness.h"
#include "bench/networks/instance.h"

namespace ridge {

// What a row's name says of its inputs.
struct NamedSizes {
  std::string size_text;
  Index batch;
  std::string segments;  // of the settings that only some rows have, such as "/seq:128"
};

// A row that starts a worker, has it load the network, checks its outputs, and times it.
Row network_row(const std::string& model_label, const NetworkJob& job, const NamedSizes& sizes);

// The value of --timeout; empty for the default.
std::optional<double> parse_timeout(std::string_view text);

}  // namespace ridge
