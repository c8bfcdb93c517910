#include "models/locations/transfer.h"

#include <algorithm>
#include <utility>

#include "support/cli/console.h"
#include "support/version.h"

namespace ridge {
namespace {

constexpr long kSilenceSeconds = 30;
constexpr Index kProgressBytes = 1 << 18;

double megabytes(Index bytes) { return static_cast<double>(bytes) / 1e6; }

}  // namespace

Transfer::Transfer(const FetchLimits& limits) : limits_(limits), bytes_left_(limits.mebibytes << 20) {
  if (handle_ == nullptr) fail<std::runtime_error>("libcurl cannot start");
  set(CURLOPT_ERRORBUFFER, error_text_.data());
  set(CURLOPT_WRITEFUNCTION, on_bytes);
  set(CURLOPT_WRITEDATA, this);
  set(CURLOPT_USERAGENT, fmt::format("ridge/{}", build_info().version).c_str());
  set(CURLOPT_FILETIME, 1L);
  set(CURLOPT_TIMEOUT, static_cast<long>(limits.seconds));
  set(CURLOPT_CONNECTTIMEOUT, std::min<long>(kSilenceSeconds, limits.seconds));
  set(CURLOPT_LOW_SPEED_LIMIT, 1L);
  set(CURLOPT_LOW_SPEED_TIME, kSilenceSeconds);
}

CURLcode Transfer::perform(const Location& file, const std::string& url, Draft* draft) {
  shown_ = file.text();
  draft_ = draft;
  started_ = std::time(nullptr);
  set(CURLOPT_URL, url.c_str());
  show_progress("fetching " + shown_);
  const CURLcode result = curl_easy_perform(handle_.get());
  clear_progress();
  if (failure_) std::rethrow_exception(std::exchange(failure_, nullptr));
  return result;
}

// No exception may pass through libcurl.
std::size_t Transfer::on_bytes(char* bytes, std::size_t, std::size_t count, void* self) {
  Transfer& transfer = *static_cast<Transfer*>(self);
  try {
    transfer.receive({bytes, count});
    return count;
  } catch (...) {
    transfer.failure_ = std::current_exception();
    return 0;
  }
}

void Transfer::receive(std::string_view bytes) {
  if (draft_ == nullptr) return;
  const Index before = draft_->size();
  const Index announced = get<curl_off_t>(CURLINFO_CONTENT_LENGTH_DOWNLOAD_T);
  if (std::max<Index>(std::ssize(bytes), announced - before) > bytes_left_) {
    fail_because(fmt::format("it passes the limit of {} MiB (see --fetch-limit)", limits_.mebibytes));
  }
  bytes_left_ -= std::ssize(bytes);
  draft_->append(bytes);
  if (draft_->size() / kProgressBytes == before / kProgressBytes) return;
  const std::string total = announced > 0 ? fmt::format(" of {:.1f}", megabytes(announced)) : "";
  show_progress(fmt::format("fetched {:.1f}{} MB of {}", megabytes(draft_->size()), total, shown_));
}

std::optional<Index> Transfer::settled_time() const {
  const Index changed = get<curl_off_t>(CURLINFO_FILETIME_T);
  if (changed < 0 || (changed >= started_ && changed <= std::time(nullptr) + 1)) return std::nullopt;
  return changed;
}

void Transfer::fail_with(CURLcode result) const {
  std::string cause = error_text_[0] != '\0' ? error_text_.data() : curl_easy_strerror(result);
  if (result == CURLE_OPERATION_TIMEDOUT) {
    cause = fmt::format("it timed out; the limits are {} s for a file (see --fetch-timeout) and {} s of silence",
                        limits_.seconds, kSilenceSeconds);
  }
  constexpr std::array kNoAnswer = {CURLE_COULDNT_RESOLVE_PROXY, CURLE_COULDNT_RESOLVE_HOST, CURLE_COULDNT_CONNECT,
                                    CURLE_OPERATION_TIMEDOUT};
  const bool began = draft_ != nullptr && draft_->size() > 0;
  if (!began && std::ranges::count(kNoAnswer, result) > 0) fail_because<Unreachable>(cause);
  fail_because(began && result != CURLE_OPERATION_TIMEDOUT ? "the download broke off: " + cause : cause);
}

}  // namespace ridge
