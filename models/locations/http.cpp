#include <fmt/chrono.h>

#include <cstdlib>

#include "models/locations/transfer.h"
#include "support/text.h"

namespace ridge {
namespace {

constexpr long kMaxRedirects = 10;

// A file's version is the header that asks for it only if it has changed.
class HttpServer : public Server {
 public:
  explicit HttpServer(const FetchLimits& limits) : transfer_(limits) {
    transfer_.set(CURLOPT_FAILONERROR, 1L);
    transfer_.set(CURLOPT_FOLLOWLOCATION, 1L);
    transfer_.set(CURLOPT_MAXREDIRS, kMaxRedirects);
    transfer_.set(CURLOPT_HEADERFUNCTION, on_header);
    transfer_.set(CURLOPT_HEADERDATA, &entity_tag_);
    for (const char* variable : {"SSL_CERT_FILE", "CURL_CA_BUNDLE"}) {
      const char* certificates = std::getenv(variable);
      if (certificates != nullptr && *certificates != '\0') transfer_.set(CURLOPT_CAINFO, certificates);
    }
  }

  Answer get(const Location& file, std::string& version, Draft& draft) override {
    const CURLcode result = request(file, version, draft);
    const auto status = transfer_.get<long>(CURLINFO_RESPONSE_CODE);
    if (result == CURLE_UNSUPPORTED_PROTOCOL && status / 100 == 3) {
      transfer_.fail_because(
          fmt::format("it redirects to a scheme other than {}", file.scheme == "https" ? "https" : "http or https"));
    }
    if (result != CURLE_OK && result != CURLE_HTTP_RETURNED_ERROR) transfer_.fail_with(result);
    if (status == 404 || status == 410 || ended_at_folder(file)) return Answer::kNoSuchFile;
    if (status == 304 && !version.empty()) return Answer::kUnchanged;
    if (status != 200) refuse(status);
    version = version_sent();
    return Answer::kSent;
  }

 private:
  static std::size_t on_header(char* bytes, std::size_t, std::size_t count, void* entity_tag) {
    constexpr std::string_view kName = "etag:";
    const std::string_view line(bytes, count);
    std::string& tag = *static_cast<std::string*>(entity_tag);
    if (line.starts_with("HTTP/")) tag.clear();  // that was a redirect's
    if (lower_case(line).starts_with(kName)) tag = printable(trim(line.substr(kName.size())));
    return count;
  }

  CURLcode request(const Location& file, const std::string& version, Draft& draft) {
    const bool secure = file.scheme == "https";
#if CURL_AT_LEAST_VERSION(7, 85, 0)
    transfer_.set(CURLOPT_REDIR_PROTOCOLS_STR, secure ? "https" : "http,https");
#else
    transfer_.set(CURLOPT_REDIR_PROTOCOLS, static_cast<long>(CURLPROTO_HTTPS | (secure ? 0 : CURLPROTO_HTTP)));
#endif
    // libcurl keeps these from any other server that a redirect leads to.
    if (!file.user.empty() || !file.password.empty()) {
      transfer_.set(CURLOPT_USERNAME, file.user.c_str());
      transfer_.set(CURLOPT_PASSWORD, file.password.c_str());
    }
    headers_.reset(version.empty() ? nullptr : curl_slist_append(nullptr, version.c_str()));
    transfer_.set(CURLOPT_HTTPHEADER, headers_.get());
    return transfer_.perform(file, fmt::format("{}://{}{}", file.scheme, file.authority(), file.url_path()), &draft);
  }

  // Servers answer a request for a folder with a redirect to its name and a slash.
  bool ended_at_folder(const Location& file) const {
    const auto path_of = [](std::string_view url) { return std::string(url.substr(0, url.find('?'))); };
    return path_of(transfer_.get<const char*>(CURLINFO_EFFECTIVE_URL)).ends_with(path_of(file.url_path()) + "/");
  }

  std::string version_sent() const {
    constexpr Index kYear10000 = 253402300800;
    if (!entity_tag_.empty()) return "If-None-Match: " + entity_tag_;
    const std::optional<Index> changed = transfer_.settled_time();
    if (!changed || *changed >= kYear10000) return "";
    return fmt::format("If-Modified-Since: {:%a, %d %b %Y %T} GMT", fmt::gmtime(*changed));
  }

  [[noreturn]] void refuse(long status) const {
    const std::string cause = fmt::format("the server answers with HTTP status {}", status);
    // A proxy or a gateway says with these that it cannot reach the server.
    if (status >= 502 && status <= 504) transfer_.fail_because<Unreachable>(cause);
    transfer_.fail_because(status == 401 || status == 403 ? cause + ", which denies access" : cause);
  }

  std::string entity_tag_;
  std::unique_ptr<curl_slist, decltype(&curl_slist_free_all)> headers_{nullptr, curl_slist_free_all};
  Transfer transfer_;
};

}  // namespace

std::unique_ptr<Server> http_server(const FetchLimits& limits) { return std::make_unique<HttpServer>(limits); }

}  // namespace ridge
