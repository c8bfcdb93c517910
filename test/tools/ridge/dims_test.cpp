// --dim and --input-shape.
#include <google/protobuf/text_format.h>
#include <onnx/onnx_pb.h>

#include <nlohmann/json.hpp>
#include <string>
#include <vector>

#include "support/io/npy.h"
#include "test/helpers/process.h"

namespace ridge {
namespace {

class Dims : public ProgramTest {
 protected:
  // y = a + b, each of [batch, seq].
  std::string write_model(const std::string& name, const std::string& seq) const {
    const std::string type =
        "type { tensor_type { elem_type: 1 shape { dim { dim_param: 'batch' } dim { " + seq + " } } } }";
    onnx::ModelProto made;
    EXPECT_TRUE(google::protobuf::TextFormat::ParseFromString(
        "ir_version: 8 opset_import { version: 13 } graph { output { name: 'y' } "
        "node { name: 'sum' op_type: 'Add' input: ['a', 'b'] output: 'y' } input { name: 'a' " +
            type + " } input { name: 'b' " + type + " } }",
        &made));
    return folder_.write(name, made.SerializeAsString());
  }

  Shape output_shape(std::vector<std::string> options) const {
    options.insert(options.begin(), {"ridge", "inspect", model_, "--json"});
    const Outcome outcome = run(options);
    EXPECT_EQ(outcome.status, 0) << outcome.err;
    return nlohmann::json::parse(outcome.out)["outputs"][0]["shape"].get<Shape>();
  }

  const std::string model_ = write_model("sum.onnx", "dim_param: 'seq'");
};

TEST_F(Dims, SizeAModel) {
  EXPECT_THAT(output_shape({"--dim=seq=5", "--batch=2"}), ElementsAre(2, 5));
  EXPECT_THAT(output_shape({"--dim", "seq=5", "--dim=batch=3", "--batch=2"}), ElementsAre(3, 5));
  EXPECT_THAT(output_shape({"--input-shape=b=4x6"}), ElementsAre(4, 6));
}

TEST_F(Dims, AreRefusedWithWhatToType) {
  expect_refusal({"ridge", "run", model_}, "--dim=seq=128");
  expect_refusal({"ridge", "run", model_, "--dim=seq=4", "--dim=bach=2"}, "did you mean 'batch'");
  expect_refusal({"ridge", "run", model_, "--dim=seq=4,8"}, "only one size");
  expect_refusal({"ridge", "run", model_, "--dim=seq=4", "--dim=seq=8"}, "given twice");
  expect_refusal({"ridge", "inspect", "squeezenet", "--dim=seq=4"}, "names no dimensions");
  const std::string array = folder_.path("a.npy");
  write_npy(array, {{1, 2}, {1, 2}});
  expect_refusal({"ridge", "run", model_, "--input-shape=a=1x3", "--input=a=" + array}, "--input-shape makes 'a' 1x3");
}

TEST_F(Dims, AreSaidToBeFixedByAConversion) {
  const std::string fixed = folder_.path("fixed.onnx");
  const Outcome outcome = run({"ridge", "convert", model_, "--dim=seq=5", "--batch=2", "-o", fixed});
  EXPECT_EQ(outcome.status, 0) << outcome.err;
  EXPECT_THAT(outcome.err, testing::AllOf(HasSubstr("'batch' is fixed at 2"), HasSubstr("'seq' is fixed at 5")));
}

TEST_F(Dims, MayBelongToOneSideOfADiff) {
  EXPECT_EQ(run({"ridge", "diff", model_, write_model("five.onnx", "dim_value: 5"), "--dim=seq=5"}).status, 0);
}

}  // namespace
}  // namespace ridge
