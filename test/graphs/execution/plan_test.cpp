#include <algorithm>

#include "graphs/execution/executor.h"
#include "graphs/execution/lowering.h"
#include "graphs/execution/step.h"
#include "graphs/ir/builder.h"
#include "graphs/passes/optimize.h"
#include "kernels/providers/registry.h"
#include "kernels/validation/standalone_kernel.h"
#include "models/core/model.h"
#include "models/data/seeded_inputs.h"
#include "models/data/synthetic.h"
#include "models/loading.h"
#include "models/zoo/zoo.h"
#include "test/helpers/fixtures.h"
#include "test/helpers/random.h"

namespace ridge {
namespace {

Plan plan_of(const std::string& model, const std::string& provider) {
  return lower(optimize(load_model(model).graph), find_provider(provider), 1);
}

template <class Operator>
Index count_steps(const Plan& plan) {
  return std::ranges::count_if(plan.steps,
                               [](const Step& step) { return std::holds_alternative<Operator>(step.problem.op); });
}

TEST(Plans, ConcatenateInPlaceAndReadTheInputAsItLies) {
  const Plan plan = plan_of("squeezenet", "simd");
  EXPECT_EQ(count_steps<Concat>(plan), 0);
  EXPECT_EQ(count_steps<Convert>(plan), 0);
}

TEST(Plans, KeepMobilenetV2UnderEightMegabytes) { EXPECT_LT(plan_of("mobilenet_v2", "simd").arena_bytes(), 8'000'000); }

TEST(Plans, GiveALibraryEveryConvolution) {
  for (const std::string& name : available_providers()) {
    for (const Step& step : plan_of("shufflenet", name).steps) {
      if (step.problem.macs() == 0) continue;
      const auto* conv = std::get_if<Conv>(&step.problem.op);
      const bool lacking = name == "clblast" && conv != nullptr && conv->is_depthwise(step.problem.inputs[0]);
      EXPECT_EQ(step.provider->name, lacking ? "opencl" : name) << step.layer;
    }
  }
}

TEST(Plans, KeepTheZooOnTheDeviceBetweenOneUploadAndOneReadBack) {
  if (!find_provider("opencl").available()) GTEST_SKIP() << "this build has no OpenCL";
  for (const std::string& model : usual_models()) {
    const Plan plan = plan_of(model, "opencl");
    std::vector<std::string> transfers;
    for (const Step& step : plan.steps) {
      const KernelTraits& traits = step.kernel->traits();
      EXPECT_NE(traits.device, nullptr) << model << " " << step.layer;
      if (traits.algorithm.ends_with("load")) transfers.push_back(traits.algorithm);
    }
    EXPECT_THAT(transfers, ElementsAre("upload", "download")) << model;
    const Plan unchained = lower(optimize(load_model(model).graph), find_provider("simd"), 1,
                                 {.optimisations = Optimisations::all_but("chains")});
    EXPECT_LT(plan.device_arena_bytes, 1.2 * unchained.arena_bytes()) << model;
  }
}

// Images of one size, each made from any earlier ones, so that lifetimes, views and layouts tangle.
Graph random_graph(RandomGenerator& random) {
  Builder builder;
  std::vector<ValueId> made = {
      builder.input("x", {random.pick<Index>({1, 1, 2}), 8, random.pick<Index>({1, 5}), random.pick<Index>({1, 6})})};
  const auto any = [&] {
    return made[random.between(random.one_in(3) ? 0 : std::max(std::ssize(made) - 3, Index{0}), std::ssize(made) - 1)];
  };
  const auto conv = [&](Index channels) {
    const Index kernel = random.pick<Index>({1, 3});
    return builder.add(Conv{channels, square_window(kernel, 1, kernel / 2)}, {any()},
                       {.bias = Constant(Shape{channels})});
  };
  const auto next = [&](ValueId x, const Shape& shape) {
    switch (random.between(0, 10)) {
      case 0: return builder.add(Conv{shape[1], square_window(3, 1, 1), shape[1]}, {x});
      case 1: return builder.binary(Binary::add, x, conv(shape[1]));
      case 2: return builder.activate(x, random.activation());
      case 3: return builder.add(Pool{random.pick({Pool::max, Pool::average}), square_window(3, 1, 1)}, {x});
      case 4: return builder.reshape(builder.activate(builder.flatten(x), Activation::relu()), shape);
      case 5: return builder.binary(Binary::multiply, x, builder.global_pool(Pool::average, x));
      case 6: return builder.binary(Binary::subtract, x, builder.constant(Constant::seeded(shape, 1, 1)));
      case 7:
      case 8: return shape[1] > 40 ? builder.add(Slice{1, 1, 8}, {x}) : builder.add(Concat{1}, {x, any()});
      default: return conv(random.pick<Index>({1, 5, 8, 16}));
    }
  };
  while (made.size() < 14) {
    const ValueId x = any();
    made.push_back(next(x, builder.shape(x)));
  }
  builder.output("last", made.back());
  builder.output("other", any());
  builder.output("joined", builder.add(Concat{1}, {builder.flatten(any()), builder.flatten(any())}));
  Graph graph = builder.finish();
  synthesize_weights(graph);
  return graph;
}

// Node by node, each in memory of its own: nothing here depends on the planner.
std::vector<Tensor> evaluate_plainly(const Graph& graph) {
  std::vector<Tensor> tensors(graph.values.size());
  tensors[graph.inputs[0].value] = seeded_inputs(graph)[0];
  for (const Node& node : graph.nodes) {
    KernelCase work{graph.problem(node), graph.parameters(node)};
    for (const ValueId input : node.problem_inputs()) {
      const std::optional<Constant>& constant = graph.values[input].constant;
      work.inputs.push_back(constant ? constant->tensor() : tensors[input]);
    }
    tensors[node.output()] = reference_output(work);
  }
  std::vector<Tensor> outputs(graph.outputs.size());
  std::ranges::transform(graph.outputs, outputs.begin(), [&](const Port& output) { return tensors[output.value]; });
  return outputs;
}

void check_random_graphs(const Provider& provider, const Choices& choices = {}) {
  for (int seed = 0; seed < 150; ++seed) {
    RandomGenerator random(seed);
    const Graph graph = random_graph(random);
    const std::vector<Tensor> expected = evaluate_plainly(graph);
    Executor executor(lower(optimize(graph), provider, 1, choices));
    executor.set_inputs(seeded_inputs(graph));
    for (int run = 0; run < 2; ++run) {
      executor.run();
      for (std::size_t i = 0; i < expected.size(); ++i) {
        ASSERT_LT(relative_error(executor.outputs()[i].values, expected[i].values), 1e-4)
            << "seed " << seed << ", run " << run << ", output " << i << "\n"
            << plan_text(executor.plan());
      }
    }
  }
}

TEST(Plans, MoveTensorsWhereLayersFallToTheHost) {
  Provider partial = find_provider("opencl");
  if (!partial.available()) GTEST_SKIP() << "this build has no OpenCL";
  partial.factory = [whole = partial.factory, random = RandomGenerator(1)](const Request& request) mutable {
    if (random.one_in(3)) decline_operator(request.problem);
    return whole(request);
  };
  check_random_graphs(partial, {"gpu_form"});
}

class RandomGraphs : public testing::TestWithParam<std::string> {};

TEST_P(RandomGraphs, GiveTheSameOutputsOnEveryRun) { check_random_graphs(find_provider(GetParam())); }

INSTANTIATE_TEST_SUITE_P(All, RandomGraphs, testing::ValuesIn(available_providers()),
                         [](const auto& test) { return test.param; });

}  // namespace
}  // namespace ridge
