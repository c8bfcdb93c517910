#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "bench/worker/protocol.h"
#include "graphs/ir/graph.h"
#include "models/formats/outline.h"

namespace ridge {

// A file that Ridge's reader refuses, and that a framework may still take as it is.
struct UnreadFile {
  std::string format;
  std::string weights;  // empty where the model's file holds or names them
  std::set<Path> files;
  std::optional<Outline> outline;
};

// Empty where no framework could do better: the file is damaged or lacks its weights, or the reader refuses only the
// sizes or the tensors that were asked for.
std::optional<UnreadFile> find_unread_file(const protocol::Load& request);

// The inputs of such a file, at the sizes that were asked for.
struct SizedInputs {
  Graph graph;  // it has only the inputs
  Index batch = 1;
  std::map<std::string, Index> dims;
};

// What the file or else the user says of the ports, for where no framework can tell. It may have none.
protocol::Describe::Reply stated_ports(const UnreadFile& file, const protocol::Load& request);

// Throws InputError with the flag to type if a size is missing.
SizedInputs size_inputs(const std::vector<protocol::Input>& inputs, const UnreadFile& file,
                        const protocol::Load& request);

// With no graph to show what an integer is for, it is one that any use allows: a small token number, or else 1.
std::vector<Tensor> seeded_by_name(const Graph& inputs);

}  // namespace ridge
