#pragma once

#include "formats/tflite/schema_generated.h"
#include "models/formats/channels_last/layer.h"

namespace ridge::tflite {

// As "CONV_2D", or a custom operator's own name.
std::string type_name(const schema::OperatorCode& code);

// The operator of that type among those that TFLite shares with TensorFlow. Empty if there is none.
std::string shared_operator(const std::string& type);

// `verifier` is of the whole file: it has not yet seen the options that the schema leaves out.
channels_last::Settings read_settings(const std::string& type, const schema::Operator& op,
                                      flatbuffers::Verifier& verifier);

// A list of one entry for each axis, at most.
Shape read_axes(const flatbuffers::Vector<std::int32_t>* list);

}  // namespace ridge::tflite
