#pragma once

#include "models/model.h"

// ncnn's text .param, with its .bin if there is one. Every blob gains a leading batch.
namespace ridge::ncnn {

bool recognises(std::string_view head);
Model read(const Path& path, const ModelOptions& options);

}  // namespace ridge::ncnn
