#pragma once

#include <string>
#include <vector>

#include "bench/worker/passage.h"
#include "models/language/language_model.h"
#include "support/cli/command.h"

namespace ridge {

// --prompt, --generate and --depth.
class PassageOptions {
 public:
  void add_to(Command& command);
  // For a command that times one passage. That is generation, unless a prompt is asked for.
  void add_one_to(Command& command);

  bool is_given() const { return !prompts_.empty() || !generations_.empty() || !depths_.empty(); }
  // Both kinds, unless only one is asked for. These throw InputError.
  std::vector<Passage> expand() const;
  Passage one() const;

 private:
  std::string prompts_;
  std::string generations_;
  std::string depths_;
};

// What a passage cannot do without.
struct PassageCost {
  Index macs;
  Index bytes;  // of the weights and the cache, once for each step
  Index weights;
};
PassageCost cost_of(const Passage& passage, const LanguageModel& model);

}  // namespace ridge
