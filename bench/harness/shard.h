#pragma once

#include "bench/harness/harness.h"

namespace ridge {

// --shard=I/N, with I from 1.
struct Shard {
  explicit Shard(std::string_view text);

  // The rows of the other shards. Work is assigned round-robin, and rows that do the same work stay together, so that
  // their ratio comes from one machine.
  std::set<std::string> rows_of_others(const std::vector<Row>& rows) const;
  std::string text() const;

  Index number = 0;
  Index count = 0;
};

}  // namespace ridge
