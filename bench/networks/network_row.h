#pragma once

#include "bench/harness/harness.h"
#include "bench/networks/instance.h"

namespace ridge {

// A row that starts a worker, has it load the network, checks its outputs against reference, and times it.
Row network_row(const std::string& model_label, const NetworkJob& job);

// Such a row's name and axes alone, for a job that may have no workload.
Row named_network_row(const std::string& model_label, const NetworkJob& job, const std::string& size_text, Index batch);

// The value of --timeout; empty for the default.
std::optional<double> parse_timeout(std::string_view text);

}  // namespace ridge
