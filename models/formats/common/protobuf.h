#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "support/io/files.h"

namespace google::protobuf {
class Message;
}

// What the formats that are made of protocol buffers share.
namespace ridge {

// Whether a file that starts so is text, and not a binary message.
bool looks_like_text(std::string_view head);

// Reads a text or a binary message. Fields that Ridge's schema leaves out are skipped. Throws InputError with the line,
// for text; `what` is as "a Caffe network". Messages do not name the file.
void read_message(const Path& file, google::protobuf::Message& message, std::string_view what);

// A message as text, as binary, and as whichever a file's extension asks for. Binary past 2 GiB throws Unsupported.
std::string message_text(const google::protobuf::Message& message);
std::string message_bytes(const google::protobuf::Message& message);
std::string message_for(const Path& file, const google::protobuf::Message& message);

// A field at the top of a binary message.
struct WireField {
  int number;
  std::optional<std::string_view> bytes;  // of a string or a message, as many as there are
};

// The fields that start in `head`, which may be cut anywhere. Empty if it is not a message.
std::vector<WireField> peek_fields(std::string_view head);

// The names of the fields that start in the head of a text message, at any depth, as "layer" or "layer.type".
std::vector<std::string> peek_text_fields(std::string_view head);

}  // namespace ridge
