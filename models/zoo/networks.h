#pragma once

#include "models/zoo/layer.h"

// Each network as ncnn's benchmark defines it, or else its Caffe or Darknet file, or else timm or Transformers, or
// else its paper. Batch norm is already folded wherever it follows a convolution.
namespace ridge::networks {

// Classifiers, from the image to the logits.
Layer alexnet(Layer x);
Layer vgg16(Layer x);
Layer vgg19(Layer x);
Layer googlenet(Layer x);
Layer inception_v3(Layer x);
Layer inception_v4(Layer x);
Layer inception_resnet_v2(Layer x);
Layer xception(Layer x);
Layer squeezenet(Layer x);
Layer resnet18(Layer x);
Layer resnet50(Layer x);
Layer resnet101(Layer x);
Layer resnet152(Layer x);
Layer resnet_v2_50(Layer x);
Layer resnet_v2_200(Layer x);
Layer mobilenet(Layer x);
Layer mobilenet_v2(Layer x);
Layer mobilenet_v3(Layer x);
Layer mobilenet_v4(Layer x);
Layer efficientnet_b0(Layer x);
Layer shufflenet(Layer x);
Layer nasnet_a_large(Layer x);
Layer convnext_tiny(const Layer& image);
Layer vit_b16(const Layer& image);
Layer vit_base(const Layer& image);
Layer deit_tiny(const Layer& image);

// Detectors, to the inputs of their detection layers.
Outputs squeezenet_ssd(const Layer& image);
Outputs mobilenet_ssd(const Layer& image);
Outputs mobilenet_yolo(const Layer& image);
Outputs yolov2(const Layer& image);
Outputs yolov3(const Layer& image);

// Segmenters, to the score of each class at each pixel.
Outputs voc_fcn8s(const Layer& image);
Outputs voc_fcn16s(const Layer& image);
Outputs voc_fcn32s(const Layer& image);

// Encoders of text, from the tokens, their mask and their types, to the last hidden state and the pooler's output.
Outputs bert_base(const Inputs& text);
Outputs mobilebert(const Inputs& text);

// From [batch, mel bins, frames] to the last hidden state.
Outputs whisper_tiny_encoder(const Layer& spectrogram);

}  // namespace ridge::networks
