// In a nearest-neighbour resize, each reader selects the pixels that its engine does, and a converted model keeps those
// of its source.
#include "models/formats/common/nearest_resize.h"

#include <fmt/format.h>

#include <numeric>

#include "models/core/model.h"
#include "models/formats/conversion.h"
#include "models/formats/registry.h"
#include "models/loading.h"
#include "support/text.h"
#include "test/helpers/fixtures.h"
#include "test/helpers/sample_graphs.h"

namespace ridge {
namespace {

// The indices that a model reads from a row.
std::vector<float> indices_of(const Graph& graph) {
  std::vector<float> positions(element_count(graph.shape(graph.inputs[0].value)));
  std::iota(positions.begin(), positions.end(), 0);
  return run_on(graph, positions);
}

std::vector<float> ncnn_indices(Index width, const std::string& settings) {
  const TemporaryFolder folder;
  const std::string text =
      fmt::format("7767517\n2 2\nInput x 0 1 x 0={} 1=1 2=1\nInterp y 1 1 x y 0=1 {}\n", width, settings);
  return indices_of(load_model(folder.write("row.param", text)).graph);
}

TEST(NearestResize, NcnnMultipliesInSinglePrecision) {
  EXPECT_THAT(ncnn_indices(12, "2=0.333333343"), ElementsAre(0, 3, 6, 9));
  EXPECT_EQ(ncnn_indices(14, "3=1 4=46")[23], 6);
}

TEST(NearestResize, NcnnTakesItsSizesOnlyAsAPair) {
  EXPECT_THAT(ncnn_indices(2, "2=2.0 3=5"), ElementsAre(0, 0, 1, 1));
}

TEST(NearestResize, CaffesDivideInSinglePrecision) {
  const TemporaryFolder folder;
  const std::string text =
      "input: 'x' input_shape { dim: [1, 1, 3, 12] } "
      "layer { name: 'y' type: 'Upsample' bottom: 'x' top: 'y' upsample_param { scale: 0.333333343 } }";
  EXPECT_THAT(indices_of(load_model(folder.write("row.prototxt", text)).graph), ElementsAre(0, 3, 6, 9));
}

// At each of these sizes, some engine's rounding misses the exact pixel.
TEST(NearestResize, SurviveConversion) {
  for (const auto& [from, to] : {std::pair<Index, Index>{14, 46}, {2, 82}, {26, 22}, {30, 58}, {6, 34}}) {
    for (const NearestIndexMap& index_map :
         {NearestIndexMap(), nearest_by_ratio()(from, to), nearest_by_ratio(false, true)(from, to)}) {
      Builder builder;
      const NearestAxis across{{to, Resize::half_pixel(from, to).step}, index_map};
      builder.output("y", resample_nearest(builder, builder.input("x", {1, 1, 1, from}), {across}));
      const Graph source = builder.finish();
      for (const char* name : {"ncnn", "onnx", "tensorflow", "tflite"}) {
        const Format& format = find_named(formats(), "format", name);
        const TemporaryFolder folder;
        const Path file = convert(source, format, usual_file_name(format)).save(folder.path());
        EXPECT_EQ(indices_of(load_model(file).graph), indices_of(source)) << name << ", " << from << " to " << to;
      }
    }
  }
}

}  // namespace
}  // namespace ridge
