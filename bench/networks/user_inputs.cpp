#include "bench/networks/user_inputs.h"

#include <fmt/format.h>

#include <algorithm>
#include <iterator>
#include <map>

#include "support/error.h"
#include "support/io/npy.h"
#include "support/io/scratch.h"
#include "support/system/process.h"
#include "support/system/self.h"
#include "support/text.h"

namespace ridge {
namespace {

// A run whose output is its own input.
Tensor decoded_by_ridge(const std::string& input, const protocol::Load& request, const UserInputs& inputs) {
  const ScratchFolder folder;
  std::vector<std::string> command = {own_program().parent_path() / "ridge", "run"};
  std::ranges::copy(model_arguments_of(request, &inputs), std::back_inserter(command));
  command.insert(command.end(),
                 {"--tensors=" + input, "--precision=f32", "--threads=1", "--output=" + folder.path().string()});
  const Captured captured = capture_program(command);
  if (!captured.ending.failure().empty()) {
    fail("'ridge run', which decodes images, {}: {}", captured.ending.failure(),
         split(trim(captured.err), '\n').back());
  }
  return read_npy(folder.path() / (safe_name(input) + ".npy"));
}

}  // namespace

bool UserInputs::has_images() const {
  return std::ranges::any_of(files, [](const GivenInput& file) { return !file.array; });
}

std::string UserInputs::label() const {
  std::string text;
  for (const GivenInput& file : files) text += (text.empty() ? "" : "+") + safe_name(file.path.stem(), "-.");
  return text;
}

Fingerprint UserInputs::fingerprint() const {
  std::vector<Path> paths(files.size());
  std::ranges::transform(files, paths.begin(), &GivenInput::path);
  return input_fingerprint(label(), paths,
                           fmt::format("{} {}", fmt::join(names_of(files), " "), fmt::join(image_flags, " ")));
}

void UserInputs::check(const Graph& graph) const {
  try {
    const std::vector<const GivenInput*> own = files_of_inputs(files, graph);
    for (std::size_t i = 0; i < own.size(); ++i) {
      const std::optional<Tensor>& array = own[i]->array;
      if (array) ArrayPort(graph, graph.inputs[i]).from_array(*array, own[i]->path);
    }
  } catch (const InputError& error) {
    throw UnsuitableInput(error.what());
  }
}

std::vector<Tensor> UserInputs::tensors(const Graph& graph, const protocol::Load& request) const {
  const std::vector<const GivenInput*> own = files_of_inputs(files, graph);
  std::vector<Tensor> inputs(own.size());
  for (std::size_t i = 0; i < own.size(); ++i) {
    const ArrayPort port(graph, graph.inputs[i]);
    const std::optional<Tensor>& array = own[i]->array;
    inputs[i] = port.from_array(array ? *array : decoded_by_ridge(port.name(), request, *this), own[i]->path);
    if (element_count(inputs[i].shape) != element_count(port.shape())) {
      fail("'{}' gives {} values, and the input '{}' is {}", own[i]->path.string(), shape_text(inputs[i].shape),
           port.name(), shape_text(port.shape()));
    }
    inputs[i].shape = port.shape();
  }
  return inputs;
}

std::vector<std::string> model_arguments_of(const protocol::Load& request, const UserInputs* inputs) {
  std::vector<std::string> arguments = {request.model};
  if (!request.weights.empty()) arguments.push_back("--weights=" + request.weights);
  if (!request.format.empty()) arguments.push_back("--format=" + request.format);
  if (!request.image_size.empty()) arguments.push_back("--shape=" + shape_text(request.image_size));
  if (request.batch != 1) arguments.push_back(fmt::format("--batch={}", request.batch));
  for (const auto& [name, size] : request.dims) arguments.push_back(fmt::format("--dim={}={}", name, size));
  std::map<std::string, Shape> shapes = request.named_shapes;
  if (inputs != nullptr) {
    for (const GivenInput& file : inputs->files) {
      arguments.push_back(fmt::format("--input={}{}{}", file.name, file.name.empty() ? "" : "=", file.path.string()));
      if (file.array) shapes.erase(file.name);
    }
    arguments.insert(arguments.end(), inputs->image_flags.begin(), inputs->image_flags.end());
  }
  for (const auto& [name, shape] : shapes) {
    if (!shape.empty()) arguments.push_back(fmt::format("--input-shape={}={}", name, shape_text(shape)));
  }
  return arguments;
}

}  // namespace ridge
