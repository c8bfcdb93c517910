#pragma once

#include <memory>
#include <span>
#include <vector>

#include "graphs/execution/plan.h"
#include "graphs/ir/graph.h"

namespace ridge {

// Owns the memory of a plan, and runs it.
class Executor {
 public:
  explicit Executor(Plan plan);
  Executor(Executor&& other) noexcept;
  Executor& operator=(Executor&& other) noexcept;
  ~Executor();

  const Plan& plan() const { return plan_; }
  Buffer buffer(SlotId slot) const;

  // Inputs keep their values from run to run. One of another type is converted, as Tensor::as does.
  void set_inputs(const std::vector<Tensor>& inputs);
  // Each is f32 or integral.
  std::vector<Tensor> outputs() const;

  // The same for one port and a buffer of the caller's, with no allocation. The buffer holds the port's elements in
  // their own type, which is f32 for real numbers. These throw InputError if it has another size.
  void write_input(std::size_t input, std::span<const std::byte> bytes);
  void read_output(std::size_t output, std::span<std::byte> bytes) const;
  std::size_t input_count() const { return plan_.inputs.size(); }
  std::size_t output_count() const { return plan_.outputs.size(); }
  const Shape& input_shape(std::size_t input) const;
  const Shape& output_shape(std::size_t output) const;
  DataType input_type(std::size_t input) const;
  DataType output_type(std::size_t output) const;

  // For a language model: where the tokens of the next runs stand in their sequence. See decoder.h.
  void set_positions(Range positions);

  // Waits for the device, if there is one. Allocates nothing.
  void run();
  // Runs the plan, and returns the seconds that each step took.
  std::vector<double> run_timing_steps();

 private:
  struct Memory;

  void allocate_on_device();

  Plan plan_;
  std::unique_ptr<Memory> memory_;
};

// Lowers the graph without optimising it, and runs it once.
std::vector<Tensor> evaluate(Graph graph, const Provider& provider, Index threads, const std::vector<Tensor>& inputs,
                             const Choices& choices = {});

}  // namespace ridge
