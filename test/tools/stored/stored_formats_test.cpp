// What release 0.1.0 stored must open, whole, in every later one. The README in v1 says how each file was made.
#include "bench/reports/context.h"
#include "graphs/execution/tuning_records.h"
#include "models/locations/location.h"
#include "support/io/npy.h"
#include "test/helpers/benchmark_test.h"
#include "test/helpers/servers.h"

namespace ridge {
namespace {

namespace fs = std::filesystem;

using testing::AllOf;

// Works on a copy of the stored files, whose `cache` and `data` are thereby the programs' own folders.
class StoredFormats : public BenchmarkTest {
 protected:
  StoredFormats() { fs::copy(repository_root() / "test/tools/stored/v1", folder_.path(), fs::copy_options::recursive); }

  Json read_json(const std::string& name) const { return Json::parse(read_file(folder_.path(name))); }

  // Returns its standard output.
  std::string succeed(const std::vector<std::string>& command) {
    last_ = run(command);
    EXPECT_EQ(last_.status, 0) << last_.err;
    return last_.out;
  }

  // The old time of each row, as `ridge compare` reads it.
  std::map<std::string, double> compared_seconds(const std::string& file) {
    const Json comparison = Json::parse(succeed({"ridge", "compare", file, file, "--json"}));
    std::map<std::string, double> seconds;
    for (const Json& row : comparison.at("rows")) seconds[row.at("name").get<std::string>()] = row.at("old_seconds");
    return seconds;
  }

  std::string rendered(const std::string& file, const std::string& output) {
    succeed({"ridge", "report", file, "-o", folder_.path(output)});
    return read_file(folder_.path(output));
  }

  std::vector<std::string> sweep(const std::string& engines) const {
    return {"ridge-networks", "--model", model_, "--engine", engines, "--threads=1", "--cores=1"};
  }

  // Every stored copy of the model has the same weights.
  void expect_stored_outputs(const std::string& model) {
    fs::remove_all(folder_.path("outputs"));
    succeed({"ridge", "run", model, "--threads=1", "--output", folder_.path("outputs")});
    EXPECT_THAT(read_npy(folder_.path("outputs/layer5.npy")).values,
                near({0.145684F, 0.292245F, 0.165613F, 0.192416F, 0.204041F}));
  }

  bool is_trained(const std::string& model) {
    return Json::parse(succeed({"ridge", "inspect", model, "--json"})).at("trained").get<bool>();
  }

  static std::string row_name(const std::string& engine, const std::string& machine = "") {
    return fmt::format("tiny/{}/f32/shape:8x8/batch:1/cores:1/threads:1/{}manual_time", engine,
                       machine.empty() ? "" : "machine:" + machine + "/");
  }

  static auto row_taking(const std::string& name, double seconds) {
    return testing::Pair(name, testing::DoubleNear(seconds, seconds * 1e-6));
  }

  const std::string model_ = folder_.path("tiny.cfg");
};

TEST_F(StoredFormats, Report) {
  const std::string file = folder_.path("report.json");
  EXPECT_THAT(compared_seconds(file),
              ElementsAre(row_taking(row_name("reference"), 11.103577e-6), row_taking(row_name("simd"), 1.4903855e-6)));
  EXPECT_THAT(rendered(file, "report.md"),
              AllOf(HasSubstr(row_name("simd") + " | 1.44 us | 2 | 11.5 | trained weights; direct |"),
                    HasSubstr(row_name("reference") + " | 10.9 us | 2 | 1.5 | trained weights; loops |"),
                    HasSubstr("| AMD EPYC | 2 | e320ce08d358 |")));
  EXPECT_EQ(Json::parse(succeed({"ridge", "merge", file})), read_json("report.json"));
}

TEST_F(StoredFormats, ReportOfTwoMachines) {
  const std::string file = folder_.path("merged.json");
  EXPECT_THAT(compared_seconds(file), ElementsAre(row_taking(row_name("simd", "first"), 1.4608318e-6),
                                                  row_taking(row_name("simd", "second"), 1.4685472e-6)));
  EXPECT_THAT(rendered(file, "merged.md"), HasSubstr(row_name("simd") + " | 1.43 us | 1.43 us | second |"));
  EXPECT_EQ(Json::parse(succeed({"ridge", "merge", file})), read_json("merged.json"));
}

TEST_F(StoredFormats, Checkpoint) {
  EXPECT_THAT(compared_seconds(folder_.path("sweep.json.partial")),
              ElementsAre(row_taking(row_name("simd"), 1.6289938e-6)));

  // A sweep is resumed only by the build and the CPU that began it, so the checkpoint is given this one's.
  Json checkpoint = read_json("sweep.json.partial");
  const Json context = report(sweep("simd")).at("context");
  for (const char* key : {"cpu_model", "instruction_set", kEmulatorKey, "commit", "build_type", "simd_version"}) {
    if (context.contains(key)) checkpoint["context"][key] = context.at(key);
  }
  folder_.write("report.json.partial", checkpoint.dump());

  std::vector<std::string> command = sweep("simd,reference");
  command.emplace_back("--resume");
  const Json finished = report(command);
  ASSERT_EQ(finished.at("benchmarks").size(), 2U);
  EXPECT_EQ(finished.at("benchmarks").at(0), checkpoint.at("benchmarks").at(0));
  EXPECT_EQ(finished.at("benchmarks").at(1).at("name"), row_name("reference"));
  EXPECT_FALSE(finished.at("context").contains("incomplete"));
}

TEST_F(StoredFormats, Profile) {
  const std::string page = rendered(folder_.path("profile.json"), "profile.html");
  constexpr std::string_view kOpening = R"(id="data">)";
  const std::size_t opening = page.find(kOpening);
  ASSERT_NE(opening, std::string::npos);
  const std::size_t start = opening + kOpening.size();
  const Json shown = Json::parse(page.substr(start, page.find("</script>", start) - start));
  ASSERT_EQ(shown.at("profiles").size(), 1U);
  EXPECT_EQ(shown.at("profiles").at(0), read_json("profile.json"));
}

TEST_F(StoredFormats, Dump) {
  EXPECT_THAT(succeed({"ridge", "run", model_, "--threads=1", "--dump=all", "--dump-path", folder_.path("today")}),
              HasSubstr("/0/tiny/117695926"));
  const Json diff = Json::parse(succeed({"ridge", "diff", folder_.path("dump"), folder_.path("today"), "--json"}));
  std::vector<std::string> tensors;
  for (const Json& layer : diff.at("layers")) {
    tensors.push_back(layer.at("tensor").get<std::string>());
    EXPECT_LT(layer.at("error").get<double>(), 1e-5) << layer;
  }
  EXPECT_THAT(tensors, ElementsAre("layer0:0", "layer2:0", "layer3:0", "layer4:0", "layer5:0"));
  EXPECT_EQ(diff.at("only_in_first"), Json::array());
  EXPECT_EQ(diff.at("only_in_second"), Json::array());
}

TEST_F(StoredFormats, TuningRecordsAreKeptWhenOthersAreAdded) {
  const auto stored = read_json("tuning.json").at("records").get<std::vector<Json>>();
  succeed({"ridge", "tune", model_, "--threads=1", "--records", folder_.path("tuning.json")});
  const auto rewritten = read_json("tuning.json").at("records").get<std::vector<Json>>();
  EXPECT_GT(rewritten.size(), stored.size());
  EXPECT_THAT(rewritten, testing::IsSupersetOf(stored));
}

TEST_F(StoredFormats, TuningRecordsAreFoundOnTheirOwnMachine) {
  Json file = read_json("tuning.json");
  std::map<std::string, double> stored;
  for (Json& record : file.at("records")) {
    record["machine"] = machine_name(nullptr);
    stored[record.at("problem").get<std::string>()] = record.at("timings").at(0).at("seconds");
  }
  folder_.write("cache/tuning.json", file.dump());

  const Json tuning = Json::parse(succeed({"ridge", "tune", model_, "--threads=1", "--json"}));
  std::map<std::string, double> known;
  for (const Json& layer : tuning.at("layers")) {
    if (layer.at("state") == "known") known[layer.at("problem").get<std::string>()] = layer.at("rule_seconds");
  }
  EXPECT_EQ(known.size(), 4U);
  EXPECT_EQ(known, stored);
}

TEST_F(StoredFormats, ReferenceOutputs) {
  const Path entry = folder_.path("cache/reference-v1/5da2c8c94ee06f1e20e9be1876152f6e.npy");
  // An entry that cannot be read is written again, which would change its time.
  fs::last_write_time(entry, fs::last_write_time(entry) - std::chrono::hours(24));
  const fs::file_time_type written = fs::last_write_time(entry);

  const Json row = report(sweep("simd")).at("benchmarks").at(0);
  EXPECT_LT(row.at("max_error").get<double>(), 1e-5);
  EXPECT_THAT(std::vector<Path>(fs::directory_iterator(entry.parent_path()), {}), ElementsAre(entry));
  EXPECT_TRUE(fs::last_write_time(entry) == written);
}

TEST_F(StoredFormats, Download) {
  const ScopedVariable no_proxy("no_proxy", "*");
  const auto entry_of = [&](const std::string& url) {
    return Path(folder_.path("cache/downloads-v1")) / parse_location(url).identity();
  };
  // An entry's name depends on the port, so it is looked up by its old address and moved to this server's.
  const Path stored = entry_of("http://127.0.0.1:42359/tiny.cfg");
  ASSERT_TRUE(fs::is_directory(stored)) << stored;
  WebServer web;
  const std::string url = web.url("/tiny.cfg");
  fs::rename(stored, entry_of(url));

  // The server sends no contents, and answers only a request that has the stored ETag.
  for (const std::string name : {"tiny.cfg", "tiny.weights"}) {
    web.put("/" + name, {.status = 304, .required_header = fmt::format("If-None-Match: \"{}\"", name)});
  }
  expect_stored_outputs(url);
  EXPECT_THAT(web.take_log(), ElementsAre("/tiny.cfg 304", "/tiny.weights 304"));

  web.stop();
  expect_stored_outputs(url);
  EXPECT_THAT(last_.err, HasSubstr("using the cached copy"));
}

TEST_F(StoredFormats, OpenClPrograms) {
  const std::string file = folder_.path("cl-compiled-program.bin");
  const Json entries = Json::parse(succeed({"ridge", "cache", "list", "--json", "--cl-cache", file})).at("entries");
  EXPECT_THAT(last_.err, Not(HasSubstr("damaged")));
  std::vector<std::string> programs;
  for (const Json& entry : entries) {
    programs.push_back(fmt::format("{} {}", entry.at("program").get<std::string>(), entry.at("bytes").get<int>()));
  }
  ASSERT_THAT(programs,
              ElementsAre("copy 16", "product_cpu 32", "product_cpu 48", "pool 64", "product_cpu 80", "softmax 96"));
  const Json& first = entries.at(0);
  EXPECT_THAT(first.at("platform").get<std::string>(), testing::StartsWith("Portable Computing Language (OpenCL 3.0"));
  EXPECT_EQ(first.at("device"), "pthread-haswell-AMD EPYC");
  EXPECT_EQ(first.at("driver"), "3.1+debian");
  EXPECT_EQ(first.at("source_hash"), "704298999d81bdb4e0c9438d26498a79");
  EXPECT_EQ(first.at("options"), "-cl-std=CL1.2 -cl-denorms-are-zero -cl-mad-enable -w -DGROUP=1 -DWIDTH=16");
  EXPECT_EQ(first.at("created"), "2027-01-01T03:09:35Z");

  succeed({"ridge", "cache", "merge", file, "-o", folder_.path("rewritten.bin")});
  EXPECT_TRUE(read_file(folder_.path("rewritten.bin")) == read_file(file));
}

// Ridge replaces or removes a file only if the folder's listing has its hash.
TEST_F(StoredFormats, CompiledModel) {
  const Path folder = folder_.path("compiled");
  const std::string metrics = read_file(folder / "build_metrics.csv");
  ASSERT_TRUE(fs::exists(folder / "weights.bin"));
  succeed({"ridge", "compile", model_, "--backend=c", "-o", folder});
  EXPECT_NE(read_file(folder / "build_metrics.csv"), metrics);
  EXPECT_FALSE(fs::exists(folder / "weights.bin"));
}

TEST_F(StoredFormats, InstalledFramework) {
  std::map<std::string, std::string> installed;
  for (const Json& engine : Json::parse(succeed({"ridge", "engines", "--json"}))) {
    if (engine.at("framework") == true && engine.at("available") == true) {
      installed[engine.at("name").get<std::string>()] = engine.at("version").get<std::string>();
    }
  }
  EXPECT_THAT(installed, ElementsAre(testing::Pair("ncnn", "1.0.20261020")));
}

TEST_F(StoredFormats, MarkOfSyntheticWeights) {
  for (const char* name : {"marked/tiny.cfg", "marked/tiny.onnx"}) {
    SCOPED_TRACE(name);
    EXPECT_FALSE(is_trained(folder_.path(name)));
    expect_stored_outputs(folder_.path(name));
    EXPECT_THAT(last_.err, HasSubstr("the weights are synthetic"));
  }
  // Release 0.1.0 wrote no mark.
  EXPECT_TRUE(is_trained(model_));
  expect_stored_outputs(model_);
}

}  // namespace
}  // namespace ridge
