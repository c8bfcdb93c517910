#pragma once

#include "models/formats/common/format.h"

// ncnn's text .param, with its .bin if there is one. Every blob gains a leading batch.
namespace ridge::ncnn {

Format format();

}  // namespace ridge::ncnn
