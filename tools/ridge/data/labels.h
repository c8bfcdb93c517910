#pragma once

#include <string>
#include <vector>

#include "tools/ridge/data/data_set.h"

namespace ridge {

struct LabelSettings {
  std::string file;  // empty to look in the data, or "none"
  Index offset = 0;  // added to each, for a model whose first class is the background
};

// The class of each sample, or nothing for data without labels. They come from a list, from arrays, or from the names
// of folders; docs/guides/accuracy.md has the rules. Throws InputError where those are ambiguous, or leave a sample
// without a label, or give one that is not below `classes`.
std::vector<Index> read_labels(const DataFiles& files, const DataSet& data, const LabelSettings& settings,
                               Index classes);

}  // namespace ridge
