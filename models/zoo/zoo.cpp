#include "models/zoo/zoo.h"

#include <algorithm>

#include "models/core/input_sizes.h"
#include "models/language/decoder_graph.h"
#include "models/zoo/language.h"
#include "models/zoo/networks.h"
#include "support/text.h"

namespace ridge {
namespace {

template <auto logits>
Outputs classifier(const Inputs& inputs) {
  return {logits(inputs[0]).softmax("prob").named("output")};
}

template <Outputs (*network)(const Layer&)>
Outputs of_one_input(const Inputs& inputs) {
  return network(inputs[0]);
}

std::vector<ModelInput> declared_inputs(const ZooEntry& entry) {
  constexpr Index kMelBins = 80;
  if (entry.kind == ZooEntry::image) return {{"data", {1, 3, entry.size, entry.size}}};
  if (entry.kind == ZooEntry::audio) return {{"input_features", {1, kMelBins, entry.size}, false, {"", "", "frames"}}};
  const auto tokens = [&](const char* name) { return ModelInput{name, {1, entry.size}, false, {"", "seq"}}; };
  return {tokens("input_ids"), tokens("attention_mask"), tokens("token_type_ids")};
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
    {"mobilenet_v4", 224, classifier<networks::mobilenet_v4>, "MobileNetV4-Conv-Small (Qin et al., 2024)",
     "mobilenetv4_conv_small"},
    {"efficientnet_b0", 224, classifier<networks::efficientnet_b0>, "EfficientNet-B0 (Tan and Le, 2019)"},
    {"convnext_tiny", 224, classifier<networks::convnext_tiny>, "ConvNeXt-T (Liu et al., 2022)"},
    {"vit_b16", 224, classifier<networks::vit_b16>, "Vision Transformer, ViT-B/16 (Dosovitskiy et al., 2020)"},
    {"vit_base", 224, classifier<networks::vit_base>, "ViT-B/16, as timm has it (Dosovitskiy et al., 2020)"},
    {"deit_tiny", 224, classifier<networks::deit_tiny>, "DeiT-Ti, a small ViT (Touvron et al., 2020)"},
    {"bert_base", 128, networks::bert_base, "BERT-Base encoder of text (Devlin et al., 2018)", "", ZooEntry::text},
    {"mobilebert", 128, networks::mobilebert, "MobileBERT encoder of text (Sun et al., 2020)", "", ZooEntry::text},
    {"whisper_tiny_encoder", 3000, of_one_input<networks::whisper_tiny_encoder>,
     "Whisper Tiny's encoder of speech (Radford et al., 2022)", "", ZooEntry::audio},
    {"squeezenet_ssd", 300, of_one_input<networks::squeezenet_ssd>, "SSD detector on SqueezeNet (Liu et al., 2015)"},
    {"mobilenet_ssd", 300, of_one_input<networks::mobilenet_ssd>, "SSD detector on MobileNet (Liu et al., 2015)"},
    {"mobilenet_yolo", 416, of_one_input<networks::mobilenet_yolo>, "YOLO detector on MobileNet, at two scales"},
    {"yolov2", 608, of_one_input<networks::yolov2>, "YOLOv2 detector (Redmon and Farhadi, 2016)"},
    {"yolov3", 608, of_one_input<networks::yolov3>, "YOLOv3 detector (Redmon and Farhadi, 2018)"},
    {"voc_fcn32s", 500, of_one_input<networks::voc_fcn32s>, "FCN-32s segmenter (Long et al., 2014)"},
    {"voc_fcn16s", 500, of_one_input<networks::voc_fcn16s>, "FCN-16s segmenter (Long et al., 2014)"},
    {"voc_fcn8s", 500, of_one_input<networks::voc_fcn8s>, "FCN-8s segmenter (Long et al., 2014)"},
    {.name = "smollm2_135m",
     .description = "SmolLM2 language model (Allal et al., 2025)",
     .language = networks::smollm2_135m},
    {.name = "qwen3_0.6b", .description = "Qwen3 language model (Yang et al., 2025)", .language = networks::qwen3_600m},
    {.name = "llama3.2_1b", .description = "Llama 3.2 language model (Meta, 2024)", .language = networks::llama3_2_1b},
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

Model build_from_zoo(const ZooEntry& entry, const InputSizes& sizes, const std::vector<std::string>& tensors) {
  if (entry.language != nullptr) {
    Model model = with_decoder_graph(entry.language(), {.sizes = sizes, .tensors = tensors});
    model.format = "zoo";
    return model;
  }
  Builder builder;
  InputResolver resolver(sizes);
  const DataType type = entry.kind == ZooEntry::text ? DataType::i64 : DataType::f32;
  Inputs inputs;
  for (const ModelInput& input : resolver.resolve_all(declared_inputs(entry))) {
    inputs.emplace_back(builder, builder.input(input.name, input.shape, false, type));
  }
  for (const Layer& output : entry.network(inputs)) builder.output(output.name(), output.value());
  return {.graph = builder.finish(), .format = "zoo", .symbolic_dims = resolver.symbolic_dims()};
}

}  // namespace ridge
