#include <csignal>
#include <set>

#include "support/clock.h"
#include "support/system/machine.h"
#include "test/helpers/benchmark_test.h"
#include "test/helpers/servers.h"

namespace ridge {
namespace {

namespace fs = std::filesystem;
using Words = std::vector<std::string>;

bool soon(const std::function<bool()>& condition) {
  for (const Stopwatch waited; waited.seconds() < 100; usleep(10'000)) {
    if (condition()) return true;
  }
  return false;
}

std::multiset<std::string> names_in(const Json& report) {
  std::multiset<std::string> names;
  for (const Json& row : report["benchmarks"]) names.insert(row["name"].get<std::string>());
  return names;
}

class Sweeps : public BenchmarkTest {
 protected:
  Words sweep(Words options) const {
    options.insert(options.begin(),
                   {"ridge-networks", "--model", model_, "--engine=simd,c", "--batch=1..3", "--threads=1"});
    return options;
  }

  // Returns when its first row has ended.
  std::unique_ptr<Process> start_slowly(Words options) const {
    options.insert(options.end(), {"--benchmark_min_time=0.2", "--benchmark_out=" + file_});
    auto process = std::make_unique<Process>(sweep(options), folder_.path("cache"));
    EXPECT_TRUE(soon([&] { return fs::exists(file_ + ".partial"); }));
    return process;
  }

  void expect_completion(const Json& earlier, Words options) {
    EXPECT_THAT(earlier["benchmarks"].size(), testing::AllOf(testing::Gt(0), testing::Lt(6)));
    EXPECT_TRUE(earlier["context"].contains("incomplete"));
    options.emplace_back("--resume");
    const Json whole = report(sweep(options));
    const Words all = list(sweep({}));
    EXPECT_EQ(names_in(whole), std::multiset(all.begin(), all.end()));
    EXPECT_EQ(whole["benchmarks"][0], earlier["benchmarks"][0]);
    EXPECT_FALSE(whole["context"].contains("incomplete"));
    EXPECT_FALSE(fs::exists(file_ + ".partial"));
  }

  void add_program(const std::string& name, const std::string& script) const {
    fs::permissions(folder_.write("bin/" + name, "#!/bin/sh\n" + script), fs::perms::owner_all);
  }

  std::string saved(const std::string& name, const Json& json) const { return folder_.write(name, json.dump()); }

  const std::string model_ =
      folder_.write("it's $a net.cfg", "[net]\nwidth=8\nheight=8\nchannels=4\n[convolutional]\nfilters=4\nsize=1\n");
  const std::string file_ = folder_.path("report.json");
};

TEST_F(Sweeps, ShardsKeepComparableRowsTogetherAndMergeIntoTheWhole) {
  Words merge = {"ridge", "merge"};
  for (const int shard : {1, 2, 3, 4}) {
    Json part = report(sweep({fmt::format("--shard={}/4", shard)}));
    EXPECT_EQ(part["benchmarks"].size(), shard < 4 ? 2 : 0);
    part["context"]["host_name"] = fmt::format("runner{}", shard);
    part["context"]["noise"] = shard == 2 ? "a neighbour" : "none";
    merge.push_back(saved(fmt::format("{}.json", shard), part));
  }
  const Outcome merged = run(merge);
  EXPECT_EQ(merged.err, "");
  const Words all = list(sweep({}));
  EXPECT_EQ(names_in(Json::parse(merged.out)), std::multiset(all.begin(), all.end()));
  EXPECT_EQ(Json::parse(merged.out)["context"]["noise"], "a neighbour");
  EXPECT_THAT(run({"ridge", "merge", merge[2], merge[4]}).err, HasSubstr("only the shards 1/4,3/4"));
  expect_refusal({"ridge", "merge", merge[2], merge[2]}, "from one machine");
  expect_refusal({"ridge", "merge", model_}, "not a JSON report");
  for (const char* bad : {"0/4", "5/4", "2", "a/b"}) expect_refusal(sweep({"--shard", bad}), "with I from 1");
}

TEST_F(Sweeps, MachinesStayApartAndAreCompared) {
  const auto machine = [&](const std::string& host, double time) {
    return saved(host + ".json", {{"context", {{"host_name", host}, {"cpu_model", "Cortex-A76"}}},
                                  {"benchmarks", {{{"name", "f/1/real_time"}, {"real_time", time}}}}});
  };
  const std::string two = folder_.path("two.json");
  ASSERT_EQ(run({"ridge", "merge", machine("a", 10), machine("b", 30), "-o", two}).status, 0);
  EXPECT_THAT(names_in(Json::parse(read_file(two))), ElementsAre("f/1/machine:a/real_time", "f/1/machine:b/real_time"));
  EXPECT_EQ(names_in(Json::parse(run({"ridge", "merge", two, machine("c", 20)}).out)).size(), 3);
  ASSERT_EQ(run({"ridge", "report", two, "-o", folder_.path("two.md")}).status, 0);
  EXPECT_THAT(read_file(folder_.path("two.md")),
              testing::AllOf(testing::ContainsRegex(R"(f/1/real_time \| 10.* \| 30.* \| a \| 3.00)"),
                             Not(HasSubstr("slower"))));
}

TEST_F(Sweeps, ARefusedModelIsARowWithAReasonAndTheOthersRun) {
  const std::string broken = folder_.write("broken.onnx", "text");
  const Words models = {"--model", broken, "--model=absent.onnx", "--model", model_, "--threads=1"};
  for (Words command : {Words{"ridge-networks", "--engine=simd"}, {"ridge-kernels", "--provider=simd"}}) {
    command.insert(command.end(), models.begin(), models.end());
    const Json rows = report(command, 1)["benchmarks"];
    ASSERT_EQ(rows.size(), 3);
    EXPECT_THAT(rows[0].value("name", ""), HasSubstr("broken/"));
    EXPECT_THAT(error_of(rows[0]), HasSubstr("not an ONNX model"));
    EXPECT_THAT(error_of(rows[1]), HasSubstr("No such file"));
    EXPECT_GT(rows[2].value("gflops", 0.0), 0);
    EXPECT_EQ(list(command).size(), 3);
    expect_refusal({command[0], "--model", broken, "--model=absent.onnx"}, "not an ONNX model");
  }
}

TEST_F(Sweeps, ARefusedSizeOrBatchIsARowWithAReasonAndTheOthersRun) {
  const std::string wide =
      folder_.write("wide.param", "7767517\n2 2\nInput x 0 1 x 0=96 1=96 2=3\nPooling p 1 1 x y 1=5 5=1\n");
  const auto expect_one_refused = [&](Words command, const std::string& name, const std::string& cause) {
    command.emplace_back("--threads=1");
    const Json rows = report(command, 1)["benchmarks"];
    ASSERT_EQ(rows.size(), 2);
    EXPECT_THAT(rows[0].value("name", ""), HasSubstr(name));
    EXPECT_THAT(error_of(rows[0]), HasSubstr(cause));
    EXPECT_EQ(error_of(rows[1]), "");
  };
  expect_one_refused({"ridge-networks", "--engine=simd", "--model", wide, "--shape=2x2,8x8"}, "shape:2x2/", "'p'");
  expect_one_refused({"ridge-networks", "--engine=simd", "--model", wide, "--batch=1000000,1"},
                     "wide/simd/f32/shape:96x96/batch:1000000/", "limit");
  expect_one_refused({"ridge-kernels", "--provider=simd", "--model", wide, "--batch=1000000,1"},
                     "pool/simd/f32/max_ic3ih96kh5/batch:1000000/", "limit");
  expect_one_refused({"ridge-kernels", "--provider=simd", "--shapes=ic3,m8n8k8"}, "shapes/simd/f32/ic3/",
                     "ih is missing");
}

TEST_F(Sweeps, PastTheLimitOnRowsAreRefused) {
  for (const char* program : {"ridge-networks", "ridge-kernels"}) {
    expect_refusal({program, "--batch=1..4096", "--threads=1..1024"}, "the limit is 100000");
  }
  expect_refusal({"ridge-networks", "--streams=1..256", "--threads=1..1024", "--rate=1,2,3"}, "the limit is 100000");
}

TEST_F(Sweeps, ResumeFinishesAKilledOne) {
  const std::unique_ptr<Process> process = start_slowly({});
  kill(process->id(), SIGKILL);
  process->wait();
  const Json earlier = Json::parse(read_file(file_ + ".partial"));
  expect_completion(earlier, {});

  Json finished = Json::parse(read_file(file_));
  EXPECT_EQ(report(sweep({"--resume"}))["benchmarks"], finished["benchmarks"]);
  finished["context"]["cpu_model"] = "another";
  saved("report.json", finished);
  EXPECT_EQ(report(sweep({"--resume", "--shape=4x4"}), 2), finished);
  EXPECT_THAT(last_.err, HasSubstr("the cpu_model 'another'"));
  expect_refusal(sweep({"--resume"}), "--benchmark_out");
}

TEST_F(Sweeps, ResumeRefusesAModelWhoseFilesChanged) {
  const std::string structure = "7767517\n2 2\nInput in 0 1 x 0=1\nInnerProduct f 1 1 x y 0=1 2=1\n";
  const std::string weights("\0\0\0\0\1\1\1\x3f", 8);
  Words command = {"ridge-networks", "--model", folder_.write("dense.param", structure), "--engine=simd",
                   "--threads=1"};
  folder_.write("dense.bin", weights);
  const Json earlier = report(command);
  command.insert(command.end(), {"--engine=c", "--resume"});
  const auto expect_refused = [&] {
    EXPECT_EQ(report(command, 2), earlier);
    EXPECT_THAT(last_.err, HasSubstr("the model 'dense' changed"));
  };
  folder_.write("dense.bin", weights.substr(0, 7) + '\x40');
  expect_refused();
  fs::remove(folder_.path("dense.bin"));
  expect_refused();
  folder_.write("dense.bin", weights);
  folder_.write("dense.param", structure.substr(0, structure.size() - 1) + " 9=1\n");
  expect_refused();

  // The same files in another place are the same model.
  command[2] = folder_.write("moved/dense.param", structure);
  folder_.write("moved/dense.bin", weights);
  EXPECT_EQ(report(command)["benchmarks"].size(), 2);
}

TEST_F(Sweeps, ResumeTakesAChangedModelThatHasNoRowYetAndAReportWithoutFingerprints) {
  const std::string other = folder_.write("other.cfg", read_file(model_));
  Json earlier = report(sweep({"--model", other}));
  earlier["benchmarks"] = Json(earlier["benchmarks"].begin(), earlier["benchmarks"].begin() + 2);
  EXPECT_EQ(earlier["context"].erase("model_fingerprint:it's $a net"), 1);
  saved("report.json.partial", earlier);
  folder_.write("other.cfg", read_file(model_) + "activation=relu\n");
  const Json whole = report(sweep({"--model", other, "--resume"}));
  EXPECT_EQ(whole["benchmarks"].size(), 12);
  EXPECT_EQ(whole["benchmarks"][0], earlier["benchmarks"][0]);
  EXPECT_NE(whole["context"]["model_fingerprint:other"], earlier["context"]["model_fingerprint:other"]);
}

TEST_F(Sweeps, ResumeRefusesOtherShapesRecordsOrEngineVersions) {
  const Words kernels = {"ridge-kernels", "--provider=simd", "--threads=1",
                         "--resume",      "--shapes",        folder_.write("list.txt", "m8n8k8\n")};
  report(kernels);
  folder_.write("list.txt", "# a comment\r\nm8n8k8\r\n");
  report(kernels);
  folder_.write("list.txt", "m4n4k4\n");
  report(kernels, 2);
  EXPECT_THAT(last_.err, HasSubstr("the shapes of 'list' changed"));

  fs::remove(file_);
  const Words networks = {"ridge-networks", "--model", model_, "--engine=auto", "--threads=1", "--resume"};
  report(networks);
  ASSERT_EQ(run({"ridge", "tune", model_, "--threads=1", "--budget=1s"}).status, 0);
  report(networks, 2);
  EXPECT_THAT(last_.err, HasSubstr("the tuning records of 'auto' changed"));

  fs::remove(file_);
  Json earlier = report(sweep({"--benchmark_filter=simd"}));
  earlier["context"]["simd_version"] = "0.0";
  saved("report.json", earlier);
  report(sweep({"--resume"}), 2);
  EXPECT_THAT(last_.err, HasSubstr("the simd_version '0.0'"));
}

TEST_F(Sweeps, MergeRefusesTwoModelsUnderOneName) {
  const std::string first = saved("1.json", report(sweep({"--shard=1/2"})));
  folder_.write(Path(model_).filename(), read_file(model_) + "activation=relu\n");
  Json second = report(sweep({"--shard=2/2"}));
  expect_refusal({"ridge", "merge", first, saved("2.json", second)}, "differ in the model 'it's $a net'");
  second["context"]["cpu_model"] = "another";
  expect_refusal({"ridge", "merge", first, saved("2.json", second)}, "differ in the model");
  EXPECT_THAT(run({"ridge", "compare", first, saved("2.json", report(sweep({"--shard=1/2"})))}).err,
              HasSubstr("is not the same in both reports"));
}

TEST_F(Sweeps, MergeRefusesShardsOfDifferentShapes) {
  Words merge = {"ridge", "merge"};
  for (const auto& [shard, shapes] : {std::pair(1, "m8n8k8 m4n4k4"), {2, "m8n8k8 m2n2k2 m4n4k4"}}) {
    merge.push_back(saved(fmt::format("{}.json", shard),
                          report({"ridge-kernels", "--provider=simd", "--threads=1", fmt::format("--shard={}/2", shard),
                                  "--shapes", folder_.write("list.txt", shapes)})));
  }
  expect_refusal(merge, "differ in the shapes of 'list'");
}

TEST_F(Sweeps, ANewOneMovesAnEarlierPartialReportAside) {
  const std::string partial = folder_.write("report.json.partial", "first");
  list(sweep({"--benchmark_out=" + file_}));
  EXPECT_EQ(read_file(partial), "first");
  report(sweep({}));
  EXPECT_THAT(last_.err, HasSubstr(partial + ".1"));
  folder_.write("report.json.partial", "second");
  run(sweep({"--benchmark_out=" + file_, "--benchmark_out_format=csv", "--benchmark_min_time=0.01"}));
  EXPECT_EQ(read_file(partial + ".1"), "first");
  EXPECT_EQ(read_file(partial + ".2"), "second");
  EXPECT_FALSE(fs::exists(partial));
}

TEST_F(Sweeps, CsvKeepsANameThatLooksLikeAFormulaAsText) {
  Words command = {"ridge-networks",
                   "--engine=simd",
                   "--threads=1",
                   "--benchmark_min_time=0.01",
                   "--benchmark_format=csv",
                   "--benchmark_out_format=csv",
                   "--benchmark_out=" + file_};
  const Words names = {"=SUM(1,2)", "+1", "-a", "@b", " =c"};
  for (const std::string& name : names) command.push_back("--model=" + folder_.write(name + ".cfg", read_file(model_)));
  const Outcome outcome = run(command);
  for (const std::string& text : {outcome.out, read_file(file_)}) {
    for (const std::string& name : names) EXPECT_THAT(text, HasSubstr(fmt::format("\n\"'{}/simd/", name)));
  }
  // A reason starts with the name of the file.
  const std::string script = R"(cd "$0" && echo text > =d.onnx && "$@" --model==d.onnx)";
  command[0] = program_path(command[0]);
  command.insert(command.begin(), {"/bin/sh", "-c", script, folder_.path()});
  EXPECT_THAT(run(command).out, testing::AllOf(HasSubstr("true,\"'"), Not(HasSubstr("\"="))));
}

TEST_F(Sweeps, AFileNameThatIsNotUtf8IsTheCauseInAReadableReport) {
  const std::string model = folder_.write("caf\xe9.cfg", read_file(model_));
  const Outcome outcome = run({"ridge-networks", "--model", model, "--engine=c", "--benchmark_out", file_});
  EXPECT_EQ(outcome.status, 1);
  const std::string merged = run({"ridge", "merge", file_}).out;
  EXPECT_THAT(merged, HasSubstr("caf\uFFFD/c/f32"));
  EXPECT_THAT(merged, HasSubstr("is not UTF-8"));
}

// An ssh on the PATH gives the real one a configuration, in which "board" and "twin" are the server.
class Targets : public Sweeps {
 protected:
  void SetUp() override {
    if (!fs::exists(SshServer::kProgram)) GTEST_SKIP() << "there is no sshd";
    server_.authorize(server_.make_key(folder_.path("key"), "ed25519"));
    folder_.write("known_hosts", "* " + server_.host_key());
    const std::string config = folder_.write("config", fmt::format(R"(
      HostName 127.0.0.1
      Port {1}
      IdentityFile "{0}key"
      IdentityAgent none
      UserKnownHostsFile "{0}known_hosts"
      BatchMode yes
    )",
                                                                   folder_.path(), server_.port()));
    add_program("ssh", fmt::format("exec /usr/bin/ssh -F '{}' \"$@\"", config));
    setenv("PATH", (folder_.path("bin") + ":" + path_).c_str(), 1);
  }
  void TearDown() override { setenv("PATH", path_.c_str(), 1); }

  // Whether any process has its working folder among the server's files.
  bool anything_runs_there() const {
    const Path there = Path(server_.put("mark", "")).parent_path() / "parcels";
    std::error_code ignored;
    return std::ranges::any_of(fs::directory_iterator("/proc"), [&](const Path& process) {
      return fs::read_symlink(process / "cwd", ignored) == there;
    });
  }

  SshServer server_{SshServer::shell};
  const std::string path_ = std::getenv("PATH");
};

TEST_F(Targets, ResumeFinishesWhatACutConnectionLeft) {
  const std::unique_ptr<Process> process = start_slowly({"--target=ssh://board"});
  EXPECT_TRUE(anything_runs_there());
  server_.hang_up();
  const Outcome cut = process->wait();
  EXPECT_EQ(cut.status, 1);
  EXPECT_THAT(cut.err, testing::AllOf(HasSubstr("board: copying"), HasSubstr("board: the connection was lost")));
  EXPECT_TRUE(soon([&] { return !anything_runs_there(); }));
  expect_completion(Json::parse(read_file(file_)), {"--target", "ssh://board"});
  EXPECT_THAT(last_.err, Not(HasSubstr("copying")));
}

TEST_F(Targets, RunSideBySide) {
  const std::string shapes = folder_.write("shapes.txt", "ic4ih8oc4kh1\n");
  const Json both =
      report({"ridge-kernels", "--provider=simd", "--threads=1", "--shapes", shapes, "--benchmark_repetitions=2",
              fmt::format("--target=ssh://board,SSH://{}@twin", SshServer::user())});
  for (const char* machine : {"board", "twin"}) {
    const std::string row = fmt::format("conv/simd/f32/ic4ih8oc4kh1/batch:1/threads:1/machine:{}/real_time", machine);
    EXPECT_EQ(names_in(both).count(row), 2);
    EXPECT_EQ(names_in(both).count(row + "_median"), 1);
    EXPECT_THAT(last_.out, HasSubstr(fmt::format("{}: simd ", machine)));
  }
}

TEST_F(Targets, GetEveryFileOfAModel) {
  const std::string nnef = folder_.path("a/net.nnef");
  const std::string ncnn = folder_.path("b/net.param");
  for (const std::string& file : {nnef, ncnn}) {
    fs::create_directories(Path(file).parent_path());
    ASSERT_EQ(run({"ridge", "convert", model_, "-o", file}).status, 0);
  }
  const Words here = {"ridge-networks", "--engine=simd", "--threads=1", "--model", nnef, "--model=" + ncnn};
  Words there = here;
  there.emplace_back("--target=ssh://board");
  const Json rows = report(there);
  const Words names = list(here);
  EXPECT_EQ(names_in(rows), std::multiset(names.begin(), names.end()));
  const Json local = report(here)["context"];
  for (const std::string key : {"model_fingerprint:net.nnef", "model_fingerprint:net.param"}) {
    EXPECT_EQ(rows["context"].at(key), local.at(key));
  }
}

TEST_F(Targets, GiveARowForAModelThatDoesNotLoadHere) {
  for (Words command : {Words{"ridge-networks", "--engine=simd"}, {"ridge-kernels", "--provider=simd"}}) {
    command.insert(command.end(), {"--model=absent.onnx", "--model", model_, "--threads=1"});
    const Words names = list(command);
    command.emplace_back("--target=ssh://board");
    const Json there = report(command, 1);
    EXPECT_EQ(names_in(there), std::multiset(names.begin(), names.end()));
    EXPECT_THAT(error_of(there["benchmarks"][0]), HasSubstr("'absent.onnx': No such file"));
    EXPECT_EQ(error_of(there["benchmarks"][1]), "");
  }
}

TEST_F(Targets, ResumeRefusesAChangedModel) {
  const Json earlier = report(sweep({"--target=ssh://board", "--benchmark_filter=simd"}));
  folder_.write(Path(model_).filename(), read_file(model_) + "activation=relu\n");
  EXPECT_EQ(report(sweep({"--target=ssh://board,ssh://twin", "--resume"}), 2), earlier);
  EXPECT_THAT(last_.err,
              testing::AllOf(HasSubstr("board: --resume: the model"), HasSubstr("twin: --resume: the model")));
}

TEST_F(Targets, NameWhyTheyCannotBeUsed) {
  const Words command = sweep({"--target=ssh://board", "--benchmark_out=" + folder_.write("report.json", "earlier")});
  server_.authorize("");
  expect_refusal(command, "Permission denied");
  server_.stop();
  expect_refusal(command, "Connection refused");
  add_program("ssh", "echo ridge-target Linux riscv64");
  expect_refusal(command, "its architecture is riscv64");
  EXPECT_EQ(read_file(file_), "earlier");
  for (const char* bad : {"board", "ssh://-oProxyCommand=x", "ssh://a:secret@board", "ssh://board:99999"}) {
    expect_refusal(sweep({"--target", bad}), "--target");
  }
}

// The adb on the PATH is a stand-in. With RIDGE_TEST_ARM_PHONE, which ./run test-aarch64 sets, its phone runs the arm64
// programs under QEMU in an empty root.
class Phones : public Sweeps {
 protected:
  void SetUp() override {
    add_adb("");
    fs::create_directories(folder_.path("phone/data/local/tmp"));
    const std::string getprop =  // without "#!", since a phone has no /bin/sh
        "case $1 in ro.product.model) echo 'Model 9';; ro.board.platform) echo chip9;; *.release) echo 15;; esac";
    fs::permissions(folder_.write("phone/system/bin/getprop", getprop), fs::perms::owner_all);
    if (is_emulated_) {
      ASSERT_EQ(run({repository_root() / "test/aarch64/make_phone", folder_.path("phone")}).err, "");
    }
    connect("AB12\tdevice\r\n");
    setenv("PATH", (folder_.path("bin") + ":" + path_).c_str(), 1);
  }
  void TearDown() override { setenv("PATH", path_.c_str(), 1); }

  void connect(const std::string& devices) const { folder_.write("devices", devices); }

  // `first` is a command for sh, which sees adb's arguments.
  void add_adb(const std::string& first) const {
    add_program("adb", fmt::format("cd {} || exit\n{}\nexec {} \"$@\"", shell_word(folder_.path()), first,
                                   shell_word((repository_root() / "test/helpers/adb").string())));
  }

  const bool is_emulated_ = std::getenv("RIDGE_TEST_ARM_PHONE") != nullptr;
  const std::string path_ = std::getenv("PATH");
};

TEST_F(Phones, ResumeFinishesWhatAPulledCableLeft) {
  const std::unique_ptr<Process> process = start_slowly({"--target=adb://", "--cool=0.01"});
  kill(-std::stoi(read_file(folder_.path("shell_id"))), SIGKILL);
  const Outcome cut = process->wait();
  EXPECT_EQ(cut.status, 1);
  EXPECT_THAT(cut.err, testing::AllOf(HasSubstr("AB12: copying"), HasSubstr("AB12: the connection was lost")));
  expect_completion(Json::parse(read_file(file_)), {"--target=ADB://AB12", "--cool=0"});
  EXPECT_THAT(last_.err, Not(HasSubstr("copying")));
  const Json context = Json::parse(read_file(file_))["context"];
  EXPECT_EQ(context["phone"], "Model 9, Android 15");
  EXPECT_EQ(context["chip"], "chip9");
  if (!is_emulated_) return;
  EXPECT_EQ(context["emulated_by"], "qemu-aarch64");
  EXPECT_THAT(context.value("instruction_set", ""), HasSubstr("NEON"));
  EXPECT_EQ(context["big_cpus"], std::to_string(allowed_cpus().back()));
  EXPECT_THAT(context.value("little_cpus", ""), testing::StartsWith(std::to_string(allowed_cpus().front())));
  EXPECT_EQ(context["hottest_celsius"], "41.5");
  EXPECT_EQ(context["lowest_clock_limit_percent"], "75.0");
}

TEST_F(Phones, SayThatACableWasPulledBetweenTwoCommands) {
  for (const char* command : {"uname", "tar", "--agent"}) {
    connect("AB12\tdevice\n");
    add_adb(fmt::format("case $5 in *{}*) : >devices;; esac", command));
    const Outcome cut = run(sweep({"--target=adb://"}));
    EXPECT_EQ(cut.status, 1) << command;
    EXPECT_THAT(cut.err, HasSubstr("AB12: the connection was lost (adb: device 'AB12' not found)")) << command;
  }
}

TEST_F(Phones, PauseBetweenRows) {
  const Words command = {"ridge-kernels", "--provider=simd", "--threads=1", "--shapes=m4n4k4,m8n8k8",
                         "--target=adb://"};
  add_adb(R"(printf %s "$5" >script; case $5 in *--agent*) exit;; esac)");
  run(command);
  EXPECT_THAT(read_file(folder_.path("script")), HasSubstr(" --cool=10;"));
}

TEST_F(Phones, LoseTheBundlesThatAMonthHasNotUsed) {
  const Words command = sweep({"--target=adb://", "--benchmark_filter=simd.*batch:1"});
  report(command);
  const Path parcels = folder_.path("phone/data/local/tmp/ridge/parcels");
  const std::set<Path> in_use(fs::directory_iterator(parcels), {});
  for (const char* name : {"0123456789abcdef", ".partAbCdEf", "notes", "fedcba9876543210"})
    fs::create_directory(parcels / name);
  for (const Path& folder : fs::directory_iterator(parcels)) {
    const int days = folder.filename() == "fedcba9876543210" ? 20 : 40;
    fs::last_write_time(folder, fs::file_time_type::clock::now() - std::chrono::days(days));
  }
  report(command);
  std::set<Path> expected = in_use;
  expected.insert({parcels / "notes", parcels / "fedcba9876543210"});
  EXPECT_EQ(std::set<Path>(fs::directory_iterator(parcels), {}), expected);
}

TEST_F(Phones, NameWhyTheyCannotBeUsed) {
  const Words any = sweep({"--target=adb://"});
  connect("");
  expect_refusal(any, "adb finds no device");
  connect("AB12\tunauthorized\n");
  expect_refusal(any, "AB12 is not authorised");
  connect("AB12\tdevice\n10.0.0.2:5555\toffline\n");
  expect_refusal(any, "(10.0.0.2:5555, AB12); name one as adb://SERIAL");
  expect_refusal(sweep({"--target=adb://10.0.0.2:5555"}), "whose state is: offline");
  expect_refusal(sweep({"--target=adb://CD34"}), "does not find the device CD34");
  expect_refusal(sweep({"--target=adb://-d"}), "--target");
  expect_refusal(sweep({"--target=adb://AB12", "--cool=warm"}), "--cool");
}

}  // namespace
}  // namespace ridge
