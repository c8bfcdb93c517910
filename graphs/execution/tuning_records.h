#pragma once

#include <compare>
#include <map>
#include <string>
#include <vector>

#include "kernels/core/provider.h"
#include "kernels/runtime/runtime.h"
#include "support/io/files.h"

// Tuning records: the tuner's measurements, and the file that stores them. docs/reference/stored-formats.md has the
// format.
namespace ridge {

inline constexpr int kRecordsVersion = 1;
inline constexpr Index kMaxRecordsBytes = Index{64} << 20;

// Only convolutions, GEMMs and poolings are tuned. They have most of the time and of the variants.
bool is_tunable(const Problem& problem);

// The key names no model, so that models with an identical layer share its record.
struct RecordKey {
  static RecordKey of(const Problem& problem, const Runtime& runtime);

  auto operator<=>(const RecordKey&) const = default;  // NOLINT(modernize-use-nullptr)

  std::string machine;
  std::string problem;
  Index threads = 1;
};

// The processor, or the device and its driver. Null is the host.
std::string machine_name(const DeviceInfo* device);

struct Timing {
  std::string provider;
  std::string variant;
  double seconds = 0;
  Layout input = Layout::channels_first;
  Layout output = Layout::channels_first;
};

struct Record {
  std::vector<Timing> timings;  // measured together, so that they compare; the heuristic's choice first
  // The seconds to convert the input, or the output, to another layout; 0 where all candidates use the same layout.
  double input_conversion = 0;
  double output_conversion = 0;

  // The fastest candidate for inputs in the layouts `arriving`, counting the layout conversions before it and those
  // that it leaves to the next layer. `only` may name the one provider to choose from. Null if none of the providers is
  // in this build.
  const Timing* quickest(const std::vector<Layout>& arriving, std::string_view only = "") const;
};

using Records = std::map<RecordKey, Record>;

// The named file, or else that in the cache folder.
Path records_path(const std::string& named);

// Empty if there is no such file. Throws InputError with the file and the cause.
Records read_records(const Path& path);

// Adds records to the file. They replace any with the same keys, and the rest are kept.
void add_records(const Path& path, const Records& records);

}  // namespace ridge
