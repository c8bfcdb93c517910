#pragma once

#include "formats/caffe/schema.pb.h"
#include "graphs/ir/builder.h"
#include "support/io/files.h"

// What an Input layer or a data layer says of the network's input.
namespace ridge::caffe {

// With 0 for what the layer leaves open.
Shape declared_shape(const schema::Layer& layer, int top);

// Without the folders, which are those of the machine that trained the network. Empty if there is none.
std::string mean_file_name(const schema::Transform& settings);

// What a data layer makes of pixels: (x - mean) * scale. Its mean_file lies beside `structure`. A network that is not
// `trained` computes nothing meaningful, and may lack that file.
ValueId transformed(Builder& builder, ValueId x, const schema::Transform& settings, const Path& structure,
                    bool trained);

}  // namespace ridge::caffe
