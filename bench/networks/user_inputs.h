#pragma once

#include <string>
#include <vector>

#include "bench/networks/given_inputs.h"
#include "bench/reports/fingerprint.h"
#include "bench/worker/protocol.h"
#include "support/error.h"

namespace ridge {

// The model loads, and it is a file of --input that is at fault.
struct UnsuitableInput : InputError {
  using InputError::InputError;
};

// The values that a user gives a benchmark in the place of seeded ones.
struct UserInputs {
  std::vector<GivenInput> files;
  std::vector<std::string> image_flags;  // --bgr, --mean and --scale, as 'ridge run' takes them

  bool has_images() const;
  // The files' stems, for a row's name.
  std::string label() const;
  Fingerprint fingerprint() const;

  // Throws UnsuitableInput unless each input has a file, and can hold its array.
  void check(const Graph& graph) const;
  // `graph` was loaded by `request`. The benchmark programs link no decoder, so 'ridge run' turns images into arrays.
  std::vector<Tensor> tensors(const Graph& graph, const protocol::Load& request) const;
};

// The arguments that make a subcommand of ridge take the same model, at the same sizes and on the same inputs, but for
// --tensors. `inputs` may be null.
std::vector<std::string> model_arguments_of(const protocol::Load& request, const UserInputs* inputs);

}  // namespace ridge
