#include "models/locations/location.h"

#include <algorithm>
#include <cctype>
#include <optional>

#include "models/locations/sha256.h"
#include "support/error.h"
#include "support/text.h"

namespace ridge {
namespace {

constexpr std::size_t kNone = std::string_view::npos;
constexpr std::string_view kStars = "***";

bool is_made_of(std::string_view text, std::string_view punctuation) {
  return std::ranges::all_of(text, [&](char letter) {
    return std::isalnum(static_cast<unsigned char>(letter)) != 0 || punctuation.find(letter) != kNone;
  });
}

std::string percent_encoded(std::string_view text, std::string_view kept = "/-._~") {
  std::string encoded;
  for (const char letter : text) {
    encoded += is_made_of({&letter, 1}, kept) ? std::string(1, letter)
                                              : fmt::format("%{:02X}", static_cast<unsigned char>(letter));
  }
  return encoded;
}

// Encodes only what no URL may hold, such as spaces.
std::string made_legal(std::string_view url_part) { return percent_encoded(url_part, "/-._~%!$&'()*+,;=:@?[]"); }

std::string percent_decoded(std::string_view text) {
  std::string decoded;
  for (std::size_t i = 0; i < text.size(); ++i) {
    unsigned char letter = 0;
    const char* digits = text.data() + i + 1;
    const bool escape =
        text[i] == '%' && i + 2 < text.size() && std::from_chars(digits, digits + 2, letter, 16).ptr == digits + 2;
    decoded += escape ? static_cast<char>(letter) : text[i];
    if (escape) i += 2;
  }
  return decoded;
}

// The colon that ends a host, which may be an IPv6 address in brackets.
std::size_t end_of_host(std::string_view text) { return text.find(':', text.starts_with('[') ? text.find(']') : 0); }

// Takes "HOST" or "HOST:PORT", and leaves the location alone if the text is neither.
bool set_host(Location& location, std::string_view text) {
  const std::size_t colon = end_of_host(text);
  const int port = colon == kNone ? 0 : parse_number<int>(text.substr(colon + 1)).value_or(0);
  std::string_view host = text.substr(0, colon);
  const bool bracketed = host.starts_with('[') && host.ends_with(']');
  if (bracketed) host = host.substr(1, host.size() - 2);
  if (host.empty() || host.starts_with('-') || !is_made_of(host, bracketed ? ":." : "-._")) return false;
  if (colon != kNone && (port < 1 || port > 65535)) return false;
  location.host = host;
  location.port = port;
  return true;
}

void set_login(Location& location, std::string_view text) {
  const std::size_t colon = text.find(':');
  location.user = text.substr(0, colon);
  if (colon != kNone) location.password = text.substr(colon + 1);
}

bool is_over_ssh(const Location& location) { return std::ranges::count(words("ssh sftp scp"), location.scheme) > 0; }

// A URL without a sound host comes back with none.
std::optional<Location> split_url(std::string_view text) {
  const std::string_view scheme = text.substr(0, text.find("://"));
  if (scheme.empty() || scheme == text || !is_made_of(scheme, "+")) return std::nullopt;
  text.remove_prefix(scheme.size() + 3);
  Location location{.scheme = lower_case(scheme)};
  const auto has_host_at = [&](std::size_t start) {
    return set_host(location, text.substr(start, text.find_first_of("/?#", start) - start));
  };
  // People leave '@' and '/' unencoded in passwords, so the login runs on until a host follows it.
  std::size_t start = text.substr(0, text.find('/')).rfind('@') + 1;
  while (!has_host_at(start)) {
    start = text.find('@', start) + 1;
    if (start == 0) return location;
  }
  if (start > 0) set_login(location, text.substr(0, start - 1));
  location.user = percent_decoded(location.user);
  location.password = percent_decoded(location.password);
  std::string_view rest = text.substr(std::min(text.size(), text.find_first_of("/?#", start)));
  if (!is_over_ssh(location)) {
    rest = rest.substr(0, rest.find('#'));
    location.query = rest.substr(std::min(rest.size(), rest.find('?')));
    rest.remove_suffix(location.query.size());
  }
  location.path = rest.starts_with('/') ? std::string(rest) : "/" + std::string(rest);
  return location;
}

// user@host:path, or user:password@host:path.
std::optional<Location> split_ssh_path(std::string_view text) {
  if (text.find('/') < text.find_first_of(":@")) return std::nullopt;
  for (std::size_t at = text.find('@', 1); at != kNone; at = text.find('@', at + 1)) {
    const std::string_view rest = text.substr(at + 1);
    const std::size_t colon = end_of_host(rest);
    Location location{.scheme = "ssh"};
    if (colon == kNone || !set_host(location, rest.substr(0, colon))) continue;
    set_login(location, text.substr(0, at));
    location.path = rest.substr(colon + 1);
    return location;
  }
  return std::nullopt;
}

bool exists_here(const std::string& text) {
  std::error_code ignored;
  return std::filesystem::exists(text, ignored);
}

}  // namespace

std::string Location::text() const {
  if (!is_remote()) return path;
  std::string login = password.empty() ? user : fmt::format("{}:{}", user, kStars);
  if (!login.empty() && !is_over_ssh(*this)) login = kStars;
  const std::string server = (login.empty() ? "" : login + "@") + authority();
  if (scheme == "ssh") return server + ":" + path;
  return fmt::format("{}://{}{}{}", scheme, server, path, query.empty() ? "" : fmt::format("?{}", kStars));
}

std::string Location::identity() const {
  constexpr std::size_t kDigits = 32;
  const std::string whole =
      fmt::format("{} {} {} {}{}", is_http() ? scheme : "ssh", user, lower_case(authority()), url_path(), query);
  return sha256_of_bytes(whole).substr(0, kDigits);
}

std::string Location::authority() const {
  return (host.find(':') == kNone ? host : "[" + host + "]") + (port == 0 ? "" : fmt::format(":{}", port));
}

std::string Location::plain_path() const {
  if (scheme != "ssh") return percent_decoded(path);
  if (path.starts_with('/')) return path;
  return (path.starts_with("~/") ? "/" : "/~/") + path;
}

std::string Location::url_path() const {
  return is_http() ? made_legal(path) + made_legal(query) : percent_encoded(plain_path());
}

std::string Location::file_name() const {
  const std::string name = printable(Path(plain_path()).filename().string());
  return name == "." || name == ".." ? "folder" : name;
}

Location Location::beside(std::string_view name) const {
  Location other = *this;
  other.path = path.substr(0, path.rfind('/') + 1) + (scheme == "ssh" ? std::string(name) : percent_encoded(name));
  return other;
}

Location parse_location(const std::string& text) {
  if (exists_here(text)) return {.path = text};
  std::optional<Location> url = split_url(text);
  if (!url) return split_ssh_path(text).value_or(Location{.path = text});
  if (url->scheme == "ssh") url->scheme = "sftp";
  if (std::ranges::count(words("http https sftp scp"), url->scheme) == 0) {
    fail("cannot fetch from {}://; a location is a path, http://, https://, sftp://, scp:// or user@host:path",
         url->scheme);
  }
  // It is not quoted, since nothing tells which part of it is a password.
  if (url->host.empty()) fail("the {}:// address has a bad host or port", url->scheme);
  return *url;
}

Location ssh_location(const std::string& host, const std::string& user, const std::string& password,
                      const std::string& path) {
  Location location{.scheme = "ssh", .user = user, .password = password, .path = path};
  if (!set_host(location, host)) fail("'{}' is not HOST or HOST:PORT", host);
  return location;
}

std::string without_secrets(const std::string& argument) {
  std::size_t start = argument.starts_with("--") ? argument.find('=') + 1 : 0;
  if (exists_here(argument.substr(start))) return argument;
  // A URL may follow anything, as in "NAME=URL".
  if (const std::size_t end = argument.find("://"); end != kNone) {
    for (start = end; start > 0 && is_made_of(argument.substr(start - 1, 1), "+");) --start;
  }
  const std::string value = argument.substr(start);
  std::optional<Location> location = split_url(value);
  if (!location) location = split_ssh_path(value);
  if (!location || lower_case(value) == location->scheme + "://") return argument;
  if (location->host.empty()) return fmt::format("{}{}://{}", argument.substr(0, start), location->scheme, kStars);
  const std::string shown = location->text();
  return shown.find(kStars) == kNone ? argument : argument.substr(0, start) + shown;
}

}  // namespace ridge
