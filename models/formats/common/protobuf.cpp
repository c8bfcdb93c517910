#include "models/formats/common/protobuf.h"

#include <fmt/format.h>
#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/io/tokenizer.h>
#include <google/protobuf/io/zero_copy_stream_impl_lite.h>
#include <google/protobuf/message.h>
#include <google/protobuf/text_format.h>
#include <google/protobuf/wire_format_lite.h>

#include <algorithm>

#include "support/error.h"
#include "support/text.h"

namespace ridge {
namespace {

namespace pb = google::protobuf;

constexpr int kMaxNesting = 64;
constexpr Index kSniffedBytes = 1024;

struct FirstError : pb::io::ErrorCollector {
  void AddError(int line, int /*column*/, const std::string& message) override {
    if (text.empty()) text = fmt::format("line {}: {}", line + 1, message);
  }

  std::string text;
};

}  // namespace

// A binary message has a small tag or length among its first bytes.
bool looks_like_text(std::string_view head) {
  const auto is_control = [](unsigned char byte) { return byte < ' ' && byte != '\t' && byte != '\n' && byte != '\r'; };
  return head.starts_with("\xFF\xFE") || head.starts_with("\xFE\xFF") ||
         std::ranges::none_of(head.substr(0, kSniffedBytes), is_control);
}

void read_message(const Path& file, pb::Message& message, std::string_view what) {
  const pb::LogSilencer silence;
  if (!looks_like_text(read_head(file, kSniffedBytes))) {
    if (!message.ParsePartialFromString(read_file(file))) fail("it is not {}, or it is cut short or damaged", what);
    return;
  }
  FirstError error;
  pb::TextFormat::Parser parser;
  parser.RecordErrorsTo(&error);
  parser.AllowUnknownField(true);
  parser.AllowPartialMessage(true);
  parser.SetRecursionLimit(kMaxNesting);
  if (!parser.ParseFromString(read_text(file), &message)) fail("it is not {}: {}", what, error.text);
}

std::string message_text(const pb::Message& message) {
  pb::TextFormat::Printer printer;
  printer.SetUseUtf8StringEscaping(true);
  std::string text;
  printer.PrintToString(message, &text);
  return text;
}

std::string message_bytes(const pb::Message& message) {
  if (message.ByteSizeLong() > kMaxBinaryBytes) fail<Unsupported>("the model passes the 2 GiB that a protobuf holds");
  return message.SerializeAsString();
}

std::string message_for(const Path& file, const pb::Message& message) {
  return lower_case(file.extension().string()).ends_with("txt") ? message_text(message) : message_bytes(message);
}

std::vector<WireField> peek_fields(std::string_view head) {
  using Wire = pb::internal::WireFormatLite;
  pb::io::CodedInputStream stream(reinterpret_cast<const std::uint8_t*>(head.data()), static_cast<int>(head.size()));
  std::vector<WireField> fields;
  while (const std::uint32_t tag = stream.ReadTag()) {
    const Wire::WireType type = Wire::GetTagWireType(tag);
    const bool group = type == Wire::WIRETYPE_START_GROUP || type == Wire::WIRETYPE_END_GROUP;
    if (Wire::GetTagFieldNumber(tag) == 0 || group || type > Wire::WIRETYPE_FIXED32) return {};
    WireField& field = fields.emplace_back(WireField{Wire::GetTagFieldNumber(tag)});
    if (type != Wire::WIRETYPE_LENGTH_DELIMITED) {
      if (!Wire::SkipField(&stream, tag)) break;
      continue;
    }
    int size = 0;
    if (!stream.ReadVarintSizeAsInt(&size)) break;
    field.bytes = head.substr(stream.CurrentPosition(), size);
    if (!stream.Skip(size)) break;
  }
  return fields;
}

std::vector<std::string> peek_text_fields(std::string_view head) {
  if (!looks_like_text(head)) return {};
  head = without_byte_order_mark(head);
  pb::io::ArrayInputStream stream(head.data(), static_cast<int>(head.size()));
  FirstError ignored;
  pb::io::Tokenizer tokens(&stream, &ignored);
  tokens.set_comment_style(pb::io::Tokenizer::SH_COMMENT_STYLE);
  std::vector<std::string> names;
  std::vector<std::string> prefixes = {""};
  while (tokens.Next() && std::ssize(prefixes) <= kMaxNesting) {
    const std::string& text = tokens.current().text;
    const bool named = tokens.previous().type == pb::io::Tokenizer::TYPE_IDENTIFIER;
    if (named && (text == ":" || text == "{")) names.push_back(prefixes.back() + tokens.previous().text);
    if (text == "{") prefixes.push_back(names.empty() ? "" : names.back() + ".");
    if (text == "}" && prefixes.size() > 1) prefixes.pop_back();
  }
  return names;
}

}  // namespace ridge
