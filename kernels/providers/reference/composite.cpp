#include "kernels/providers/reference/composite.h"

#include <cstring>

#include "kernels/ops/decomposition.h"
#include "support/system/memory.h"

namespace ridge::reference {
namespace {

// The results of the parts lie one after another in the scratch memory.
class CompositeKernel : public Kernel, private Composer {
 public:
  CompositeKernel(const Request& request, Factory factory) : threads_(request.threads), factory_(std::move(factory)) {
    const Problem& problem = request.problem;
    traits_ = uniform_traits("loops", problem, Layout::channels_first);
    std::vector<Id> inputs;
    for (std::size_t i = 0; i < problem.inputs.size(); ++i) {
      inputs.push_back(i);
      places_.push_back({problem.inputs[i], problem.input_encoding(i).type});
    }
    // Their constants are weights, which the parts take as such.
    const bool packs_constants =
        std::holds_alternative<Projection>(problem.op) || std::holds_alternative<Embedding>(problem.op);
    for (const auto& [input, constant] : request.parameters.constant_inputs) {
      if (!packs_constants) break;
      places_[input].constant = constant;
      traits_.packed.insert(input);
    }
    for (const auto& constant : {request.parameters.weights, request.parameters.bias}) {
      if (constant) inputs.push_back(add_constant(*constant));
    }
    result_ = decompose(problem.op, *this, inputs).value();
  }

  void run() override {
    for (const Part& part : parts_) {
      if (binding_.positions) part.kernel->set_positions(*binding_.positions);
      part.kernel->run();
    }
    std::memcpy(binding_.output.data, result_buffer_.data, places_[result_].bytes());
  }

 private:
  struct Place {
    Shape shape;
    DataType type;
    Index offset = 0;
    std::optional<Constant> constant;
    AlignedMemory memory;  // of a constant that is read as a tensor, and not only as weights

    Index bytes() const { return stored_size(type, element_count(shape)); }
  };

  struct Part {
    KernelPtr kernel;
    std::vector<Id> inputs;
    Id output;
    Index scratch_offset;
  };

  Index reserve(Index bytes) {
    return std::exchange(traits_.scratch_bytes, traits_.scratch_bytes + round_up(bytes, kCacheLine));
  }

  Id add(const std::any& held, const std::vector<Id>& operands) override {
    const Op op = held_operator(held);
    std::vector<Id> inputs = operands;
    Parameters parameters;
    if (has_weights(op)) {
      parameters.weights = places_[inputs[1]].constant.value();
      if (inputs.size() > 2) parameters.bias = places_[inputs[2]].constant.value();
      inputs.resize(1);
    }
    std::vector<Shape> shapes;
    std::vector<DataType> types;
    for (const Id input : inputs) {
      shapes.push_back(shape(input));
      types.push_back(type(input));
    }
    const Problem problem = make_typed_problem(op, shapes, types);
    Place& output = places_.emplace_back(Place{problem.output, problem.output_encoding().type});
    output.offset = reserve(output.bytes());
    KernelPtr kernel = factory_({problem, parameters, threads_});
    const Index scratch_offset = reserve(kernel->traits().scratch_bytes);
    return parts_.emplace_back(Part{std::move(kernel), inputs, places_.size() - 1, scratch_offset}).output;
  }

  Id add_constant(const Constant& value) override {
    places_.push_back({value.shape(), value.type(), 0, value});
    return places_.size() - 1;
  }

  Shape shape(Id tensor) const override { return places_[tensor].shape; }
  DataType type(Id tensor) const override { return places_[tensor].type; }
  std::optional<Constant> constant(Id tensor) const override { return places_[tensor].constant; }

  Buffer buffer(Id tensor) {
    Place& place = places_[tensor];
    if (!place.constant) {
      return tensor < binding_.inputs.size() ? binding_.inputs[tensor]
                                             : Buffer{binding_.scratch.as<std::byte>() + place.offset};
    }
    if (place.memory.bytes() == nullptr) {
      place.memory = AlignedMemory(place.bytes());
      place.constant->pack(place.memory.bytes());
    }
    return {place.memory.bytes()};
  }

  void on_bind() override {
    result_buffer_ = buffer(result_);
    for (const Part& part : parts_) {
      Binding buffers{.output = buffer(part.output),
                      .scratch = {binding_.scratch.as<std::byte>() + part.scratch_offset}};
      for (const Id input : part.inputs) buffers.inputs.push_back(buffer(input));
      part.kernel->bind(buffers);
    }
  }

  const Threads& threads_;
  Factory factory_;
  std::vector<Place> places_;  // the inputs first
  std::vector<Part> parts_;
  Id result_ = 0;
  Buffer result_buffer_;
};

}  // namespace

KernelPtr prepare_composite(const Request& request, const Factory& factory) {
  return std::make_unique<CompositeKernel>(request, factory);
}

}  // namespace ridge::reference
