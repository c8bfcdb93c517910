#pragma once

#include "models/zoo/layer.h"

// Each network from its image to its logits, in the form that ncnn's benchmark has it: batch norm is already folded
// into the convolutions, and pooling rounds its size up.
namespace ridge::networks {

Layer alexnet(Layer x);
Layer vgg16(Layer x);
Layer googlenet(Layer x);
Layer squeezenet(Layer x);
Layer resnet18(Layer x);
Layer resnet50(Layer x);
Layer mobilenet(Layer x);
Layer mobilenet_v2(Layer x);
Layer shufflenet(Layer x);

}  // namespace ridge::networks
