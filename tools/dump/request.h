#pragma once

#include <optional>
#include <string>
#include <vector>

#include "support/io/files.h"

namespace ridge {

// What a user wants dumped from one model.
struct DumpRequest {
  Path folder = "dump";
  bool inputs = false;
  bool outputs = true;
  bool all_layers = true;
  std::vector<std::string> layers;
  std::vector<std::array<Index, 2>> steps;  // the first and last of each span of runs; empty for every run
  bool statistics = false;                  // in place of the tensors
  bool fused = true;

  // "input", "output" or "all".
  void set_mode(std::string_view mode);
  bool wants(Index run) const;
};

// Reads a file in the format of Ascend's acl.json. One that does not list this model gives nothing, and a warning.
std::optional<DumpRequest> read_dump_config(const Path& file, const std::string& model_name);

// `name` as a part of a dump's path.
std::string dump_name(std::string name);

}  // namespace ridge
