#include "support/cli/secrets.h"

#include <algorithm>
#include <vector>

#include "support/text.h"

namespace ridge {
namespace {

// The part of an argument from its first secret on, since a message may quote it without an option's name.
struct Secret {
  std::string lead;  // the few letters before it; these two are in lower case, as a message may have them
  std::string text;
  std::string shown;
};

std::vector<Secret> secrets;

void hide(std::string& message, const Secret& secret) {
  for (std::size_t at = 0; (at = lower_case(message).find(secret.lead, at)) < message.size(); ++at) {
    const std::size_t start = at + secret.lead.size();
    const std::string rest = lower_case(message.substr(start));
    const std::size_t length = std::ranges::mismatch(rest, secret.text).in1 - rest.begin();
    if (length == secret.text.size()) {
      message.replace(start, length, secret.shown);
      at += secret.shown.size();
    } else if (length > 0 && rest.substr(length).starts_with('\'')) {  // it was cut at a comma, say
      message.replace(start, length, "***");
    }
  }
}

}  // namespace

void hide_in_messages(const std::string& argument, const std::string& shown) {
  constexpr std::size_t kLead = 2;
  const std::string lower = lower_case(argument);
  const std::string lower_shown = lower_case(shown);
  if (lower == lower_shown) return;
  const std::size_t start = std::ranges::mismatch(lower, lower_shown).in1 - lower.begin();
  const std::size_t lead = std::min(start, kLead);
  secrets.push_back({lower.substr(start - lead, lead), lower.substr(start), shown.substr(start)});
  // One may be the start of another.
  std::ranges::sort(secrets, std::greater(), [](const Secret& secret) { return secret.text.size(); });
}

std::string with_secrets_hidden(std::string message) {
  for (const Secret& secret : secrets) hide(message, secret);
  return message;
}

}  // namespace ridge
