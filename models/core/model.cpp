#include "models/core/model.h"

#include <algorithm>

#include "support/cli/command.h"
#include "support/error.h"
#include "support/text.h"

namespace ridge {

std::array<Index, 2> parse_image_size(std::string_view text) {
  const std::string lower = lower_case(text);
  const std::vector<std::string_view> sides = split(lower, 'x');
  if (sides.size() != 2) fail("--shape: '{}' is not HEIGHTxWIDTH, such as 224x224", text);
  return {parse_count("--shape", sides[0]), parse_count("--shape", sides[1])};
}

std::string size_text(const Graph& graph) {
  const auto& inputs = graph.inputs;
  if (inputs.empty()) return "";
  const auto image = std::ranges::find(inputs, 4U, [&](const Port& input) { return graph.shape(input.value).size(); });
  const Port& port = image != inputs.end() ? *image : inputs[0];
  Shape shape = graph.shape(port.value);
  if (port.channels_last) std::rotate(shape.begin() + 1, shape.end() - 1, shape.end());
  const int skipped = shape.size() == 4 ? 2 : (shape.size() >= 2 ? 1 : 0);
  return shape_text({shape.begin() + skipped, shape.end()});
}

}  // namespace ridge
