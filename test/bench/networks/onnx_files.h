#pragma once

#include <onnx/onnx_pb.h>

#include <string>
#include <vector>

#include "support/text.h"

namespace ridge {

// A small ONNX model, whose last node gives the output.
class SmallOnnxFile {
 public:
  SmallOnnxFile() {
    model_.set_ir_version(8);
    model_.add_opset_import()->set_version(17);
  }

  // `shape` is such as "batch,n,1".
  SmallOnnxFile& input(const std::string& name, const std::string& shape, int type = onnx::TensorProto::FLOAT) {
    onnx::ValueInfoProto& port = *model_.mutable_graph()->add_input();
    port.set_name(name);
    auto& tensor = *port.mutable_type()->mutable_tensor_type();
    tensor.set_elem_type(type);
    for (const std::string_view text : split(shape, ',')) {
      auto& dimension = *tensor.mutable_shape()->add_dim();
      const int size = parse_number<int>(text).value_or(0);
      size > 0 ? dimension.set_dim_value(size) : dimension.set_dim_param(std::string(text));
    }
    return *this;
  }

  SmallOnnxFile& node(const std::string& type, const std::vector<std::string>& inputs, const std::string& output) {
    onnx::NodeProto& added = *model_.mutable_graph()->add_node();
    added.set_op_type(type);
    for (const std::string& name : inputs) added.add_input(name);
    added.add_output(output);
    return *this;
  }

  std::string bytes(int output_type = onnx::TensorProto::FLOAT) const {
    onnx::ModelProto whole = model_;
    onnx::ValueInfoProto& port = *whole.mutable_graph()->add_output();
    port.set_name(whole.graph().node().rbegin()->output(0));
    port.mutable_type()->mutable_tensor_type()->set_elem_type(output_type);
    return whole.SerializeAsString();
  }

 private:
  onnx::ModelProto model_;
};

}  // namespace ridge
