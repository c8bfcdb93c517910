#include "models/formats/caffe/unknown_fields.h"

#include <google/protobuf/descriptor.h>
#include <google/protobuf/io/tokenizer.h>
#include <google/protobuf/io/zero_copy_stream_impl_lite.h>
#include <google/protobuf/message.h>
#include <google/protobuf/unknown_field_set.h>

#include <utility>

#include "models/formats/common/format.h"
#include "models/formats/common/protobuf.h"

namespace ridge::caffe {
namespace {

namespace pb = google::protobuf;

// The parser of binary messages keeps what it does not know.
std::string unknown_in_binary(const pb::Message& message, const pb::FieldDescriptor* skipped = nullptr) {
  const pb::Reflection& reflection = *message.GetReflection();
  const pb::UnknownFieldSet& unknown = reflection.GetUnknownFields(message);
  for (int i = 0; i < unknown.field_count(); ++i) {
    const int number = unknown.field(i).number();
    if (!message.GetDescriptor()->IsReservedNumber(number)) return "#" + std::to_string(number);
  }
  std::vector<const pb::FieldDescriptor*> fields;
  reflection.ListFields(message, &fields);
  for (const pb::FieldDescriptor* field : fields) {
    if (field == skipped || field->message_type() == nullptr) continue;
    for (int i = 0; i < (field->is_repeated() ? reflection.FieldSize(message, field) : 1); ++i) {
      const std::string inner =
          unknown_in_binary(field->is_repeated() ? reflection.GetRepeatedMessage(message, field, i)
                                                 : reflection.GetMessage(message, field));
      if (!inner.empty()) return field->name() + "." + inner;
    }
  }
  return "";
}

// The parser of text keeps neither that nor any line, so this follows the tokens of a text that it has accepted.
void survey_text(const std::string& text, const pb::FieldDescriptor& layer_field, FieldSurvey& survey) {
  struct : pb::io::ErrorCollector {
    void AddError(int /*line*/, int /*column*/, const std::string& /*message*/) override {}
  } already_parsed;
  pb::io::ArrayInputStream stream(text.data(), static_cast<int>(text.size()));
  pb::io::Tokenizer tokens(&stream, &already_parsed);
  tokens.set_comment_style(pb::io::Tokenizer::SH_COMMENT_STYLE);
  std::vector<const pb::FieldDescriptor*> open;  // the messages around this token; null for one that is skipped
  const pb::FieldDescriptor* field = nullptr;
  std::size_t begun = 0;
  const auto meet = [&](const std::string& name) {
    const pb::Descriptor* around = layer_field.containing_type();
    if (!open.empty()) around = open.back() != nullptr ? open.back()->message_type() : nullptr;
    field = around != nullptr ? around->FindFieldByName(name) : nullptr;
    if (around == nullptr || field != nullptr || around->IsReservedName(name)) return;
    const bool in_layer = begun > 0 && !open.empty() && open[0] == &layer_field;
    std::string& unknown = in_layer ? survey.layers[begun - 1].unknown : survey.unknown;
    if (!unknown.empty()) return;
    for (std::size_t i = in_layer ? 1 : 0; i < open.size(); ++i) unknown += open[i]->name() + ".";
    unknown += name;
  };
  while (tokens.Next()) {
    const std::string& token = tokens.current().text;
    const bool opens = token == "{" || token == "<";
    if ((opens || token == ":") && tokens.previous().type == pb::io::Tokenizer::TYPE_IDENTIFIER)
      meet(tokens.previous().text);
    if (opens) {
      if (field == &layer_field && begun < survey.layers.size())
        survey.layers[begun++].line = tokens.current().line + 1;
      open.push_back(std::exchange(field, nullptr));
    } else if ((token == "}" || token == ">") && !open.empty()) {
      field = open.back();  // for the next message of a list
      open.pop_back();
    }
  }
}

}  // namespace

FieldSurvey survey_fields(const Path& file, const pb::Message& net, const std::string& layer_field) {
  const pb::FieldDescriptor* layers = net.GetDescriptor()->FindFieldByName(layer_field);
  FieldSurvey survey;
  survey.layers.resize(net.GetReflection()->FieldSize(net, layers));
  if (looks_like_text(read_head(file, kHeadBytes))) {
    survey_text(read_text(file), *layers, survey);
    return survey;
  }
  survey.unknown = unknown_in_binary(net, layers);
  for (int i = 0; i < std::ssize(survey.layers); ++i)
    survey.layers[i].unknown = unknown_in_binary(net.GetReflection()->GetRepeatedMessage(net, layers, i));
  return survey;
}

}  // namespace ridge::caffe
