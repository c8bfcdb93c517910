#include "models/zoo/zoo.h"

#include <algorithm>

#include "models/core/input_sizes.h"
#include "models/zoo/networks.h"
#include "support/text.h"

namespace ridge {
namespace {

template <Layer (*logits)(Layer)>
Outputs classifier(const Layer& image) {
  return {logits(image).softmax("prob").named("output")};
}

// The usual models come first.
constexpr std::size_t kUsualCount = 9;
constexpr ZooEntry kEntries[] = {
    {"alexnet", 227, classifier<networks::alexnet>, "AlexNet, with its two groups (Krizhevsky et al., 2012)"},
    {"vgg16", 224, classifier<networks::vgg16>, "VGG, configuration D (Simonyan and Zisserman, 2014)", "vgg_16"},
    {"googlenet", 224, classifier<networks::googlenet>, "GoogLeNet, the first Inception (Szegedy et al., 2014)",
     "inception_v1"},
    {"squeezenet", 227, classifier<networks::squeezenet>, "SqueezeNet 1.1 (Iandola et al., 2016)"},
    {"resnet18", 224, classifier<networks::resnet18>, "ResNet with basic blocks (He et al., 2015)"},
    {"resnet50", 224, classifier<networks::resnet50>, "ResNet with bottleneck blocks (He et al., 2015)",
     "resnet_v1_50"},
    {"mobilenet", 224, classifier<networks::mobilenet>, "MobileNet 1.0 (Howard et al., 2017)",
     "mobilenet_v1 mobilenet_v1_1.0 mobilenet_v1_1.0_224"},
    {"mobilenet_v2", 224, classifier<networks::mobilenet_v2>, "MobileNetV2 1.0 (Sandler et al., 2018)",
     "mobilenet_v2_1.0 mobilenet_v2_1.0_224"},
    {"shufflenet", 224, classifier<networks::shufflenet>, "ShuffleNet 1x, with 3 groups (Zhang et al., 2017)"},
    {"vgg19", 224, classifier<networks::vgg19>, "VGG, configuration E (Simonyan and Zisserman, 2014)", "vgg_19"},
    {"resnet101", 224, classifier<networks::resnet101>, "ResNet with 101 layers (He et al., 2015)", "resnet_v1_101"},
    {"resnet152", 224, classifier<networks::resnet152>, "ResNet with 152 layers (He et al., 2015)", "resnet_v1_152"},
    {"resnet_v2_50", 224, classifier<networks::resnet_v2_50>, "Pre-activation ResNet (He et al., 2016)"},
    {"resnet_v2_200", 224, classifier<networks::resnet_v2_200>,
     "Pre-activation ResNet with 200 layers (He et al., 2016)"},
    {"inception_v3", 299, classifier<networks::inception_v3>, "Inception-v3 (Szegedy et al., 2015)"},
    {"inception_v4", 299, classifier<networks::inception_v4>, "Inception-v4 (Szegedy et al., 2016)"},
    {"inception_resnet_v2", 299, classifier<networks::inception_resnet_v2>,
     "Inception-ResNet-v2 (Szegedy et al., 2016)"},
    {"xception", 299, classifier<networks::xception>, "Xception (Chollet, 2016)"},
    {"nasnet_a_large", 331, classifier<networks::nasnet_a_large>, "NASNet-A, 6 @ 4032 (Zoph et al., 2017)",
     "nasnet_large nasnet_a_large_331"},
    {"mobilenet_v3", 224, classifier<networks::mobilenet_v3>, "MobileNetV3-Large 1.0 (Howard et al., 2019)",
     "mobilenet_v3_large"},
    {"efficientnet_b0", 224, classifier<networks::efficientnet_b0>, "EfficientNet-B0 (Tan and Le, 2019)"},
    {"vit_b16", 224, classifier<networks::vit_b16>, "Vision Transformer, ViT-B/16 (Dosovitskiy et al., 2020)"},
    {"squeezenet_ssd", 300, networks::squeezenet_ssd, "SSD detector on SqueezeNet (Liu et al., 2015)"},
    {"mobilenet_ssd", 300, networks::mobilenet_ssd, "SSD detector on MobileNet (Liu et al., 2015)"},
    {"mobilenet_yolo", 416, networks::mobilenet_yolo, "YOLO detector on MobileNet, at two scales"},
    {"yolov2", 608, networks::yolov2, "YOLOv2 detector (Redmon and Farhadi, 2016)"},
    {"yolov3", 608, networks::yolov3, "YOLOv3 detector (Redmon and Farhadi, 2018)"},
    {"voc_fcn32s", 500, networks::voc_fcn32s, "FCN-32s segmenter (Long et al., 2014)"},
    {"voc_fcn16s", 500, networks::voc_fcn16s, "FCN-16s segmenter (Long et al., 2014)"},
    {"voc_fcn8s", 500, networks::voc_fcn8s, "FCN-8s segmenter (Long et al., 2014)"},
};

}  // namespace

std::span<const ZooEntry> zoo() { return kEntries; }

std::vector<std::string> usual_models() { return names_of(zoo().first(kUsualCount)); }

const ZooEntry* find_in_zoo(std::string_view name) {
  constexpr std::string_view kFrozen = "_frozen";
  std::string plain = lower_case(name);
  std::ranges::replace(plain, '-', '_');
  if (plain.ends_with(kFrozen)) plain.resize(plain.size() - kFrozen.size());
  const auto found = std::ranges::find_if(zoo(), [&](const ZooEntry& entry) {
    return entry.name == plain || std::ranges::count(words(entry.aliases), plain) > 0;
  });
  return found == zoo().end() ? nullptr : &*found;
}

Graph build_from_zoo(const ZooEntry& entry, const InputSizes& sizes) {
  Builder builder;
  const Layer image(builder,
                    builder.input("data", InputResolver(sizes).resolve("data", {1, 3, entry.size, entry.size})));
  for (const Layer& output : entry.network(image)) builder.output(output.name(), output.value());
  return builder.finish();
}

}  // namespace ridge
