#pragma once

#include <fmt/format.h>
#include <google/protobuf/text_format.h>
#include <onnx/onnx_pb.h>

#include "models/formats/onnx/tensors.h"
#include "models/loading.h"
#include "test/helpers/fixtures.h"

// Small ONNX models, put together from pieces in protobuf's text form.
namespace ridge::onnx_text {

inline std::string node(const std::string& type, const std::vector<std::string>& inputs, const std::string& output,
                        const std::string& attributes = "") {
  return fmt::format("node {{ op_type: '{}' input: ['{}'] output: '{}' {} }}", type, fmt::join(inputs, "', '"), output,
                     attributes);
}

inline std::string ints(const std::string& name, const Shape& values) {
  return fmt::format("attribute {{ name: '{}' ints: [{}] }}", name, fmt::join(values, ","));
}

inline std::string attribute(const std::string& name, const std::string& value) {
  return fmt::format("attribute {{ name: '{}' {} }}", name, value);
}

inline std::string list(const std::string& name, const Shape& values) {
  return fmt::format("initializer {{ name: '{}' data_type: 7 dims: {} int64_data: [{}] }}", name, values.size(),
                     fmt::join(values, ","));
}

inline std::string floats(const std::string& name, const Shape& shape, const std::vector<float>& values) {
  return fmt::format("initializer {{ name: '{}' data_type: 1 dims: [{}] float_data: [{}] }}", name,
                     fmt::join(shape, ","), fmt::join(values, ","));
}

// Of one of ONNX's element types, outside raw_data.
inline std::string coded(const std::string& name, int type, const Shape& shape, const Shape& values) {
  return fmt::format("initializer {{ name: '{}' data_type: {} dims: [{}] int32_data: [{}] }}", name, type,
                     fmt::join(shape, ","), fmt::join(values, ","));
}

class Onnx : public testing::Test {
 protected:
  // A model from "x" to "y".
  std::string write(const Shape& input, const std::string& body, Index opset = 13,
                    DataType type = DataType::f32) const {
    const std::string text = fmt::format(
        "ir_version: 7 opset_import {{ version: {} }} graph {{ {} output {{ name: 'y' }} "
        "input {{ name: 'x' type {{ tensor_type {{ elem_type: {} shape {{ dim {{ dim_value: {} }} }} }} }} }} }}",
        opset, body, onnx_format::onnx_type_number(type), fmt::join(input, " } dim { dim_value: "));
    onnx::ModelProto model;
    EXPECT_TRUE(google::protobuf::TextFormat::ParseFromString(text, &model));
    return folder_.write("model", model.SerializeAsString());
  }

  Model load(const Shape& input, const std::string& body, Index opset = 13, Index batch = 1) const {
    return load_model(write(input, body, opset), {.sizes = {.batch = batch}});
  }

  Shape output_shape(const Shape& input, const std::string& body, Index batch = 1) const {
    const Graph graph = load(input, body, 13, batch).graph;
    return graph.shape(graph.outputs[0].value);
  }

  TemporaryFolder folder_;
};

}  // namespace ridge::onnx_text
