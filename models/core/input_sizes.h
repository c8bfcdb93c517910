#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "models/core/model.h"

namespace ridge {

// "NAME=LIST" and "NAME=AxBxC", as --dim and --input-shape take them. A name may hold '='.
std::pair<std::string, std::vector<Index>> parse_dim(std::string_view text);
std::pair<std::string, Shape> parse_input_shape(std::string_view text);

// An input in the layout of the model's file.
struct ModelInput {
  std::string name;
  Shape shape;  // 0 for a size that the file leaves open
  bool channels_last = false;
  // None, or one for each axis, which is empty where that has no name. A size beside a name is its default.
  std::vector<std::string> dim_names;
  std::optional<Index> batch_axis;  // a reader sets it only where the input's use shows it
};

// Resolves the shapes of a model's inputs from the file and the user's options.
//
// The batch is on an axis that is named for it or is used as one, or else on the first axis. A fixed size that differs
// between inputs is no batch. A name such as "past + seq" or "2*n" is worked out from its parts.
class InputResolver {
 public:
  explicit InputResolver(const InputSizes& sizes) : sizes_(sizes), batch_(sizes.batch) {}

  // The inputs, which are in the model's order, with every size and with their axes of the batch. Throws InputError
  // with the flags to type if a size is missing, and if a dimension is given two sizes.
  std::vector<ModelInput> resolve_all(std::vector<ModelInput> inputs);
  // The same for a reader that meets its inputs one at a time. An input can then size only those after it.
  Shape resolve(const std::string& name, Shape declared, bool channels_last = false,
                std::vector<std::string> dim_names = {});

  const std::map<std::string, Index>& symbolic_dims() const { return dims_; }
  Index batch() const { return batch_; }
  // The file's own batch, which is 0 where it is open. Empty if no input has one.
  std::optional<Index> declared_batch() const { return declared_batch_; }

 private:
  struct Sizing : ModelInput {
    Shape sizes;  // 0 until it is known
  };

  Sizing with_given_shape(ModelInput input);
  void find_batch(std::vector<Sizing>& inputs);
  void size_batch(std::vector<Sizing>& inputs);
  void size_the_rest(Sizing& input);
  [[noreturn]] static void fail_for_missing_sizes(const std::vector<Sizing>& inputs);

  // These give 0 for a dimension that has no size yet.
  Index size_of(const std::string& dim);
  Index size_of_expression(std::string_view dim);
  void set_size(Sizing& input, Index axis, Index size);
  // For an axis that has no size yet. That of its name wins over `fallback`.
  void fill_size(Sizing& input, Index axis, Index fallback = 0);

  const InputSizes& sizes_;
  std::size_t unnamed_taken_ = 0;
  std::map<std::string, Index> dims_;
  std::map<std::string, std::string> sources_;  // of each size in dims_, for messages
  Index batch_;
  std::optional<Index> declared_batch_;
  std::string batch_name_;
};

}  // namespace ridge
