#include "models/zoo/zoo.h"

#include <algorithm>

#include "models/input_sizes.h"
#include "models/zoo/networks.h"
#include "support/text.h"

namespace ridge {

std::span<const ZooEntry> zoo() {
  static constexpr ZooEntry kEntries[] = {
      {"alexnet", 227, networks::alexnet, "AlexNet, with its two groups (Krizhevsky et al., 2012)"},
      {"vgg16", 224, networks::vgg16, "VGG, configuration D (Simonyan and Zisserman, 2014)"},
      {"googlenet", 224, networks::googlenet, "GoogLeNet, the first Inception (Szegedy et al., 2014)"},
      {"squeezenet", 227, networks::squeezenet, "SqueezeNet 1.1 (Iandola et al., 2016)"},
      {"resnet18", 224, networks::resnet18, "ResNet with basic blocks (He et al., 2015)"},
      {"resnet50", 224, networks::resnet50, "ResNet with bottleneck blocks (He et al., 2015)"},
      {"mobilenet", 224, networks::mobilenet, "MobileNet 1.0 (Howard et al., 2017)"},
      {"mobilenet_v2", 224, networks::mobilenet_v2, "MobileNetV2 1.0 (Sandler et al., 2018)"},
      {"shufflenet", 224, networks::shufflenet, "ShuffleNet 1x, with 3 groups (Zhang et al., 2017)"},
  };
  return kEntries;
}

const ZooEntry* find_in_zoo(std::string_view name) {
  std::string plain = lower_case(name);
  std::ranges::replace(plain, '-', '_');
  const auto entry = std::ranges::find(zoo(), plain, &ZooEntry::name);
  return entry == zoo().end() ? nullptr : &*entry;
}

Graph build_from_zoo(const ZooEntry& entry, const InputSizes& sizes) {
  Builder builder;
  const Layer image(builder,
                    builder.input("data", InputResolver(sizes).resolve("data", {1, 3, entry.size, entry.size})));
  builder.output("output", entry.logits(image).softmax("prob").value());
  return builder.finish();
}

}  // namespace ridge
