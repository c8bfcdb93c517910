#include "models/formats/conversion.h"
#include "models/formats/registry.h"
#include "models/loading.h"
#include "support/error.h"
#include "support/text.h"
#include "test/helpers/process.h"
#include "test/helpers/sample_graphs.h"

namespace ridge {
namespace {

namespace fs = std::filesystem;

class ConvertCommand : public ProgramTest {};

TEST_F(ConvertCommand, WritesTheFormatOfTheNameAndPrintsItsCheck) {
  for (const auto& [name, format] : std::map<std::string, std::string>{{"m.PARAM", "ncnn"},
                                                                       {"m.onnx", "onnx"},
                                                                       {"m.prototxt", "caffe"},
                                                                       {"predict_net.pb", "caffe2"},
                                                                       {"m.pb", "tensorflow"},
                                                                       {"m.tflite", "tflite"},
                                                                       {"m.nnef", "nnef"},
                                                                       {"m.cfg", "darknet"}}) {
    const Outcome outcome = run({"ridge", "convert", "squeezenet", "--shape=64x64", "-o", folder_.path(name)});
    EXPECT_EQ(outcome.status, 0) << outcome.err;
    EXPECT_THAT(outcome.out, HasSubstr("check passed: read back as " + format));
    EXPECT_THAT(run({"ridge", "inspect", folder_.path(name)}).out, HasSubstr("(synthetic)")) << name;
  }
}

TEST_F(ConvertCommand, KhronossParserLoadsTheNnef) {
  const Path python = installed_engines() / "nnef/bin/python";
  if (!fs::exists(python)) GTEST_SKIP() << "Khronos's parser is not installed; see ./run test";
  std::vector<SampleModel> samples = sample_models(1);
  samples.push_back({"squeezenet", load_model("squeezenet")});
  std::vector<std::string> command = {python, "-c", R"(import nnef, sys
for folder in sys.argv[1:]:
    graph = nnef.load_graph(folder)
    nnef.infer_shapes(graph)
    print(*graph.tensors[graph.outputs[0]].shape, sep="x"))"};
  std::string shapes;
  const Format& format = find_named(formats(), "format", "nnef");
  for (const SampleModel& sample : samples) {
    const Graph& graph = sample.model.graph;
    try {
      command.push_back(convert(graph, format, "graph.nnef").save(folder_.path(sample.name)).parent_path());
      shapes += shape_text(graph.shape(graph.outputs[0].value)) + "\n";
    } catch (const Unsupported&) {
      // The writers' own test counts these.
    }
  }
  const Outcome outcome = run(command);
  EXPECT_EQ(outcome.out, shapes) << outcome.err;
}

TEST_F(ConvertCommand, ARefusalNamesTheLayersAndWritesNothing) {
  const std::string earlier = folder_.write("out/m.cfg", "an earlier file");
  const Outcome outcome = run({"ridge", "convert", "googlenet", "-o", earlier});
  EXPECT_EQ(outcome.status, 2);
  EXPECT_THAT(outcome.err, HasSubstr("'pool1/norm1', 'conv2/norm2'"));
  EXPECT_EQ(read_file(earlier), "an earlier file");
  EXPECT_EQ(std::distance(fs::directory_iterator(folder_.path("out")), {}), 1);
}

TEST_F(ConvertCommand, RefusesBadInputInOneLine) {
  expect_refusal({"ridge", "convert", "squeezenet"}, "-o is required");
  expect_refusal({"ridge", "convert", "squeezenet", "-o", folder_.path("m.xyz")}, "give --format");
  expect_refusal({"ridge", "convert", "squeezenet", "-o", folder_.path("m"), "--format=onx"}, "did you mean 'onnx'");
  expect_refusal({"ridge", "convert", "squeezenet", "-o", folder_.path("no/m.onnx")}, "cannot write");
}

}  // namespace
}  // namespace ridge
