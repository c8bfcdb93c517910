#pragma once

#include <string>
#include <string_view>

namespace ridge {

// Where a model or its weights are. Only `text()` may be printed or stored, since the fields hold secrets.
struct Location {
  // "http", "https", "sftp" or "scp" for a URL, whose path is percent-encoded; "ssh" for user@host:path; or else empty,
  // and `path` is a zoo name or a local path.
  std::string scheme;
  std::string user;
  std::string password;
  std::string host;
  int port = 0;  // 0 for the usual one
  std::string path;
  std::string query;  // with its '?'

  bool is_remote() const { return !scheme.empty(); }
  bool is_http() const { return scheme.starts_with("http"); }

  // As the user wrote it, with stars for the password and for what may be a token: the query, and an HTTP user's name.
  std::string text() const;
  // A digest that tells it from every other location, whatever its password.
  std::string identity() const;
  // "host:port", as in a URL.
  std::string authority() const;
  // The path without its encoding, and with it. Over SSH, "/~/" is the user's home.
  std::string plain_path() const;
  std::string url_path() const;
  // The last part of the path, made fit to name a local file. It is empty after a closing slash.
  std::string file_name() const;
  // Another file, by its path from this one's folder.
  Location beside(std::string_view name) const;
};

// A URL, user@host:path, or anything else as a local name. A file that exists is local whatever its name.
Location parse_location(const std::string& text);

// For a caller that has the parts. `host` may end in ":PORT", and a relative path starts at the user's home.
Location ssh_location(const std::string& host, const std::string& user, const std::string& password,
                      const std::string& path);

// A word of a command line, VALUE or --name=VALUE, as it may be shown.
std::string without_secrets(const std::string& argument);

}  // namespace ridge
