#include "bench/networks/passages.h"

#include "bench/harness/row.h"
#include "models/language/decoder_graph.h"
#include "support/error.h"
#include "support/text.h"

namespace ridge {
namespace {

constexpr Index kUsualPrompt = 512;
constexpr Index kUsualGeneration = 128;

// As in llama-bench, 0 may be among them.
std::vector<Index> parse_lengths(const std::string& option, std::string_view text) {
  std::vector<Index> lengths;
  for (const std::string_view item : split(text, ',')) {
    std::ranges::copy(trim(item) == "0" ? Shape{0} : parse_list(option, std::string(item), kLongestContext / 2),
                      std::back_inserter(lengths));
    check_row_count({lengths.size()});
  }
  return lengths;
}

}  // namespace

void PassageOptions::add_to(Command& command) {
  command.option("--prompt", "LIST", prompts_, "A language model reads prompts of these lengths (default: 512)");
  command.option("--generate", "LIST", generations_, "And generates this many tokens, one at a time (default: 128)");
  command.option("--depth", "LIST", depths_, "Each after this many tokens of context (default: 0)");
}

void PassageOptions::add_one_to(Command& command) {
  command.option("--prompt", "N", prompts_, "A language model reads a prompt of this length");
  command.option("--generate", "N", generations_, "Or it generates this many tokens, one at a time (default: 128)");
  command.option("--depth", "N", depths_, "After this many tokens of context (default: 0)");
}

std::vector<Passage> PassageOptions::expand() const {
  Shape prompts = prompts_.empty() ? Shape{0} : parse_lengths("--prompt", prompts_);
  Shape generations = generations_.empty() ? Shape{0} : parse_lengths("--generate", generations_);
  if (std::ranges::max(prompts) == 0 && std::ranges::max(generations) == 0) {
    if (prompts_.empty()) prompts = {kUsualPrompt};
    if (generations_.empty()) generations = {kUsualGeneration};
  }
  const Shape depths = depths_.empty() ? Shape{0} : parse_lengths("--depth", depths_);
  check_row_count({depths.size(), prompts.size() + generations.size()});
  std::vector<Passage> passages;
  for (const Index depth : depths) {
    for (const Index tokens : prompts) passages.push_back({tokens, false, depth});
    for (const Index tokens : generations) passages.push_back({tokens, true, depth});
  }
  std::erase_if(passages, [](const Passage& passage) { return passage.tokens == 0; });
  if (passages.empty()) fail("--prompt and --generate are both 0, which leaves nothing to time");
  return passages;
}

Passage PassageOptions::one() const {
  std::vector<Passage> passages = expand();
  if (prompts_.empty() && generations_.empty())
    std::erase_if(passages, [](const Passage& passage) { return !passage.generates; });
  if (passages.size() > 1) fail("this command takes one --prompt or one --generate, at one --depth");
  return passages[0];
}

PassageCost cost_of(const Passage& passage, const LanguageModel& model) {
  // With two tokens, the layers that take only the last are those with one row.
  const Graph graph = with_decoder_graph(model, {.sizes = {.dims = {{kTokensDim, 2}}}}).graph;
  const Index steps = passage.tokens / passage.step();
  PassageCost cost{.weights = graph.weight_count()};
  for (const Node& node : graph.nodes) {
    if (const auto* projection = operator_of<Projection>(&node)) {
      for (Index i = 0; i < projection->matrices; ++i) {
        const Constant& matrix = graph.values[node.inputs[Projection::matrix_input(i)]].constant.value();
        cost.macs += matrix.size() * (graph.shape(node.output())[0] == 1 ? steps : passage.tokens);
        cost.bytes += stored_size(matrix.stored_type(), matrix.size()) * steps;
      }
    } else if (const auto* attention = operator_of<CachedAttention>(&node)) {
      cost.macs += attention->macs_at({passage.depth, passage.end()});
      cost.bytes += attention->cache_bytes(steps * (passage.depth + passage.step() + passage.end()) / 2);
    }
  }
  return cost;
}

}  // namespace ridge
