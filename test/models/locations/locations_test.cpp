#include <csignal>
#include <future>

#include "models/loading.h"
#include "models/locations/fetch.h"
#include "models/locations/mirror.h"
#include "models/locations/sha256.h"
#include "test/helpers/benchmark_test.h"
#include "test/helpers/sample_graphs.h"
#include "test/helpers/servers.h"

namespace ridge {
namespace {

namespace fs = std::filesystem;
using testing::IsEmpty;

// One input times one weight.
const std::string kStructure = "7767517\n2 2\nInput in 0 1 x 0=1\nInnerProduct f 1 1 x y 0=1 2=1\n";

std::string weights(float weight) {
  const std::array<float, 2> tagged = {0, weight};
  return {reinterpret_cast<const char*>(tagged.data()), sizeof(tagged)};
}

TEST(Location, SplitsAddresses) {
  const auto parts = [](const std::string& text) {
    const Location at = parse_location(text);
    return fmt::format("{}|{}|{}|{}|{}|{}", at.scheme, at.user, at.password, at.host, at.port, at.url_path());
  };
  EXPECT_EQ(parts("HTTPS://h/a b/m%2Fx.onnx?raw=1#top"), "https|||h|0|/a%20b/m%2Fx.onnx?raw=1");
  EXPECT_EQ(parts("http://h:81/m@2x.onnx"), "http|||h|81|/m@2x.onnx");
  EXPECT_EQ(parts("sftp://me:p%40:s@[::1]:2222/~/m"), "sftp|me|p@:s|::1|2222|/~/m");
  EXPECT_EQ(parts("scp://me:a/b#c@h/m"), "scp|me|a/b#c|h|0|/m");
  EXPECT_EQ(parts("me@h:nets/100% a@b:c"), "ssh|me||h|0|/~/nets/100%25%20a%40b%3Ac");
  EXPECT_EQ(parts("me@corp:x@h:/m"), "ssh|me||corp|0|/~/x%40h%3A/m");
  EXPECT_EQ(parts("me:p@ss@h:/m"), "ssh|me|p@ss|h|0|/m");
  for (const char* local : {"resnet50", "./me@h:m", "dir/me@h:m", "m@2x.onnx", "a:b", "me@-oOption:m"}) {
    EXPECT_FALSE(parse_location(local).is_remote()) << local;
  }
  EXPECT_THAT(input_error([] { parse_location("file:///m.onnx"); }), HasSubstr("cannot fetch from file://"));
  EXPECT_EQ(input_error([] { parse_location("http://me:secret@h:x/m"); }),
            "the http:// address has a bad host or port");
}

TEST(Location, HidesSecrets) {
  EXPECT_EQ(without_secrets("--model=https://me:s3@cret@h/m?token=1"), "--model=https://***@h/m?***");
  EXPECT_EQ(without_secrets("https://token@h/m"), "https://***@h/m");
  EXPECT_EQ(without_secrets("x=s3://token@h/m?key=1"), "x=s3://***@h/m?***");
  EXPECT_EQ(without_secrets("sftp://me@h/m"), "sftp://me@h/m");
  EXPECT_EQ(without_secrets("me:secret@h:m"), "me:***@h:m");
  EXPECT_EQ(without_secrets("http://me:secret@/m"), "http://***");
  EXPECT_EQ(without_secrets("--benchmark_filter=batch:1/"), "--benchmark_filter=batch:1/");
  EXPECT_EQ(ssh_location("h:2222", "me", "a:b@c/", "m").text(), "me:***@h:2222:m");
}

TEST(Location, LabelsByStem) {
  EXPECT_THAT(model_labels({"http://me:pw@h/a%20b.onnx?x=1", "me@h:net.nnef/", "me@h:a/m.param", "me@h:b/m.param"}),
              ElementsAre("a b", "net", "a_m.param", "b_m.param"));
  const std::vector<std::string> labels = model_labels({"http://h/get?id=1", "http://h/get?id=2"});
  EXPECT_NE(labels[0], labels[1]);
}

class RemoteModel : public BenchmarkTest {
 protected:
  // The weight of the model that a request leads to.
  static float weight_of(const FetchRequest& request) {
    const LocalModel local = fetch_model(request);
    ModelOptions options;
    if (!local.weights.empty()) options.weights = local.weights;
    return run_on(load_model(local.source, options).graph, {1}).at(0);
  }
  static float weight_at(const std::string& address) { return weight_of({parse_location(address)}); }
  static std::string error_at(const std::string& address) {
    return input_error([&] { weight_at(address); });
  }

  std::vector<std::string> cached_files() const {
    std::vector<std::string> paths;
    std::error_code no_cache;
    for (const auto& entry : fs::recursive_directory_iterator(folder_.path("cache"), no_cache)) {
      if (!entry.is_directory()) paths.push_back(entry.path());
    }
    return paths;
  }

  // Benchmarks the model, and returns all that was printed or written.
  std::string benchmark(const std::string& address) {
    const Json json = report({"ridge-networks", "--model=" + address, "--engine=simd", "--threads=1", "--cores=1"});
    EXPECT_EQ(json["benchmarks"][0]["name"], "net/simd/f32/shape:1/batch:1/cores:1/threads:1/manual_time");
    EXPECT_THAT(json["benchmarks"][0].value("label", ""), HasSubstr("trained weights"));
    std::string all = json.dump() + last_.out + last_.err;
    for (const std::string& path : cached_files()) all += path + read_file(path);
    return all;
  }

  ScopedVariable cache_{"RIDGE_CACHE_DIR", folder_.path("cache")};
  ScopedVariable no_proxy_{"no_proxy", "*"};
};

class Http : public RemoteModel {
 protected:
  Http() {
    web_.put("/net.param", {kStructure});
    web_.put("/net.bin", {weights(3)});
  }

  WebServer web_;
  const std::string url_ = web_.url("/net.param");
};

TEST_F(Http, BenchmarksAndShowsNoPassword) {
  const std::string login = "Authorization: Basic bWU6czNjcmV0";  // me:s3cret
  web_.put("/net.param", {.body = kStructure, .required_header = login});
  web_.put("/net.bin", {.body = weights(3), .required_header = login});
  const std::string url = web_.url("/net.param", "me:s3cret@");
  std::string all = benchmark(url);
  EXPECT_THAT(web_.take_log(), ElementsAre("/net.param 200", "/net.bin 200"));
  EXPECT_THAT(all, HasSubstr("--model=" + web_.url("/net.param", "***@")));
  const Outcome inspected = run({"ridge", "inspect", url, "--json"});
  EXPECT_EQ(Json::parse(inspected.out)["trained"], true);
  all += inspected.out + inspected.err + error_at(web_.url("/none", "me:s3cret@"));
  all += run({"ridge", "run", url, "--input=x.npy"}).err + run({"ridge", "run", "alexnet", "--weights", url}).err;
  EXPECT_THAT(all, Not(HasSubstr("s3cret")));
  expect_refusal({"ridge", "inspect", url_}, "HTTP status 401");
}

TEST_F(Http, ShowsNoTokenThatIsAUserName) {
  web_.put("/net.param", {.body = kStructure, .required_header = "Authorization: Basic czNjcmV0Og=="});  // s3cret:
  const std::string url = web_.url("/net.param", "s3cret@");
  EXPECT_THAT(benchmark(url) + run({"ridge", "inspect", url, "--json"}).out, Not(HasSubstr("s3cret")));
}

TEST(Secrets, LeaveTheListOfProcesses) {
  const TemporaryFolder folder;
  for (const std::vector<std::string>& start : {std::vector<std::string>{"ridge", "inspect"},
                                                {"ridge", "run"},
                                                {"ridge", "profile"},
                                                {"ridge-networks", "--model"}}) {
    std::atomic<pid_t> id = 0;
    std::promise<std::string> line;
    const Listener server([&](int /*socket*/) {
      id.wait(0);
      line.set_value(read_file(fmt::format("/proc/{}/cmdline", id.load())));
    });
    const std::string url = fmt::format("http://me:s3cret@127.0.0.1:{}/net.param?s3cret", server.port());
    const Process process({start[0], start[1], url}, folder.path());
    id = process.id();
    id.notify_all();
    EXPECT_THAT(line.get_future().get(), testing::AllOf(HasSubstr("net.param"), Not(HasSubstr("s3cret"))));
    EXPECT_THAT(process.wait().err, Not(HasSubstr("s3cret")));
  }
}

TEST_F(Http, RevalidatesTheCache) {
  web_.put("/net.param", {kStructure, 200, "Last-Modified: Sun, 06 Nov 1994 08:49:37 GMT\r\n"});
  EXPECT_EQ(weight_at(url_), 3);
  EXPECT_EQ(weight_at(url_), 3);
  EXPECT_THAT(web_.take_log(), ElementsAre("/net.param 200", "/net.bin 200", "/net.param 304", "/net.bin 304"));
  web_.put("/net.bin", {weights(4)});
  EXPECT_EQ(weight_at(url_), 4);
  const Path copy = fetch_model({parse_location(url_)}).source;
  write_file(copy.parent_path() / "net.bin", weights(5));
  EXPECT_EQ(weight_at(url_), 4);
  web_.put("/net.bin", {"", 404});
  EXPECT_FALSE(load_model(fetch_model({parse_location(url_)}).source).trained);
}

TEST_F(Http, UsesTheCacheWithoutAServer) {
  EXPECT_EQ(weight_at(url_), 3);
  web_.stop();
  const Outcome outcome = run({"ridge", "inspect", url_, "--json"});
  EXPECT_EQ(Json::parse(outcome.out)["trained"], true);
  EXPECT_THAT(outcome.err, testing::ContainsRegex("^warning: .*using the cached copy"));
  expect_refusal({"ridge", "inspect", web_.url("/other.param")}, "cannot fetch");
}

TEST_F(Http, ListsWithoutWeights) {
  EXPECT_THAT(list({"ridge-networks", "--model", url_, "--engine=simd"}), ElementsAre(HasSubstr("net/simd")));
  EXPECT_THAT(list({"ridge-kernels", "--model", url_, "--provider=simd", "--threads=1"}), testing::SizeIs(1));
  EXPECT_THAT(web_.take_log(), ElementsAre("/net.param 200", "/net.param 304"));
  web_.stop();
  EXPECT_THAT(error_at(url_), HasSubstr("cannot fetch"));  // nothing says that the weights are absent
}

TEST_F(Http, NeverTakesFailedWeightsForAbsent) {
  const std::vector<std::pair<Page, std::string>> cases = {
      {{"", 403}, "HTTP status 403"},
      {{"", 503}, "HTTP status 503"},
      {{.body = weights(3), .cut = 5}, "broke off"},
      {{"<!DOCTYPE html>"}, "is an HTML page"},
      {{"version https://git-lfs.github.com/spec/v1"}, "is a Git LFS pointer"},
      {{"", 302, "Location: file://" + folder_.write("local.bin", weights(3)) + "\r\n"}, "redirects to a scheme"},
      {{"", 302, "Location: /net.bin\r\n"}, "redirects"}};
  for (const auto& [page, cause] : cases) {
    web_.put("/net.bin", page);
    EXPECT_THAT(error_at(url_), testing::AllOf(HasSubstr(web_.url("/net.bin")), HasSubstr(cause)));
    EXPECT_THAT(cached_files(), IsEmpty());
  }
}

TEST_F(Http, KeepsToItsLimits) {
  web_.put("/net.bin", {std::string((1 << 20) + 1, 'x')});
  expect_refusal({"ridge", "inspect", url_, "--fetch-limit=1"}, "passes the limit of 1 MiB");
  web_.put("/net.bin", {.body = weights(3), .cut = 5, .stalls = true});
  expect_refusal({"ridge", "inspect", url_, "--fetch-timeout=1"}, "timed out");
  EXPECT_THAT(cached_files(), IsEmpty());
}

TEST_F(Http, LeavesNothingWhenKilled) {
  web_.put("/net.bin", {.body = weights(3), .cut = 5, .stalls = true});
  const Process process({"ridge", "inspect", url_}, folder_.path("cache"));
  for (int i = 0; i < 1000 && std::ranges::count(web_.take_log(), "/net.bin 200") == 0; ++i) usleep(10000);
  usleep(50000);
  kill(process.id(), SIGKILL);
  EXPECT_EQ(process.wait().status, 128 + SIGKILL);
  EXPECT_THAT(cached_files(), IsEmpty());
}

TEST_F(Http, ServesSeveralProcessesAtOnce) {
  std::vector<Process> processes;
  processes.reserve(4);
  for (int i = 0; i < 4; ++i) {
    processes.emplace_back(std::vector<std::string>{"ridge", "inspect", url_}, folder_.path("cache"));
  }
  for (const Process& process : processes) EXPECT_THAT(process.wait().out, HasSubstr("(trained)"));
  EXPECT_THAT(cached_files(), testing::SizeIs(3));  // with the index
}

TEST_F(Http, FollowsRedirectsAndNamedWeights) {
  web_.put("/a%20b/any?raw=1", {"", 302, "Location: /net.param\r\n"});
  web_.put("/a%20b/any.bin?raw=1", {weights(6)});
  EXPECT_EQ(weight_at(web_.url("/a b/any?raw=1")), 6);
  const Location remote_weights = parse_location(web_.url("/a b/any.bin?raw=1"));
  EXPECT_EQ(weight_of({parse_location(url_), remote_weights}), 6);
  EXPECT_EQ(weight_of({parse_location(folder_.write("m.param", kStructure)), remote_weights}), 6);
  EXPECT_EQ(weight_of({parse_location(url_), parse_location(folder_.write("w", weights(7)))}), 7);
  expect_refusal({"ridge", "inspect", url_, "--weights", web_.url("/none")}, "no such file");
  expect_refusal({"ridge", "inspect", web_.url("/none")}, "HTTP 404");
}

TEST_F(Http, ChecksDigests) {
  const std::string of_abc = "BA7816BF8F01CFEA414140DE5DAE2223B00361A396177A9CB410FF61F20015AD";  // FIPS 180-2
  EXPECT_EQ(sha256_of_file(folder_.write("abc", "abc")), lower_case(of_abc));
  std::string right = sha256_of_bytes(kStructure);
  std::ranges::transform(right, right.begin(), [](char letter) { return std::toupper(letter); });
  folder_.write("net.bin", weights(3));
  for (const std::string& model : {folder_.write("net.param", kStructure), url_}) {
    expect_refusal({"ridge", "inspect", model, "--sha256", of_abc}, "net.param' is " + lower_case(right));
    expect_refusal({"ridge", "inspect", model, fmt::format("--sha256={},{}", right, of_abc)}, "net.bin' is ");
    EXPECT_THAT(cached_files(), IsEmpty());
    EXPECT_EQ(run({"ridge", "inspect", model, "--sha256", right + "," + sha256_of_bytes(weights(3))}).status, 0);
  }
  expect_refusal({"ridge", "inspect", url_, "--sha256", of_abc}, "the SHA-256 of");
  expect_refusal({"ridge", "inspect", url_, "--sha256=12"}, "not 64 hexadecimal digits");
  expect_refusal({"ridge", "inspect", "alexnet", "--sha256", of_abc}, "needs a model file");
  expect_refusal({"ridge-networks", "--sha256", of_abc}, "exactly one model");
}

TEST_F(Http, KeepsCompanionsInsideTheFolder) {
  web_.put("/sub/w%3F.dat", {"data"});
  Mirror mirror(parse_location(url_), {});
  for (const char* name : {"../w", "/w", "sub/../../w", "w\nx", ""}) {
    EXPECT_THAT(input_error([&] { mirror.fetch(name); }), HasSubstr("outside its folder"));
  }
  EXPECT_THAT(web_.take_log(), IsEmpty());
  ASSERT_TRUE(mirror.fetch("sub/w?.dat"));
  mirror.commit();
  EXPECT_EQ(read_file(mirror.path("sub/w?.dat")), "data");
}

TEST_F(Http, FetchesAFolderWithItsCompanions) {
  web_.put("/m.nnef", {"", 301, "Location: /m.nnef/\r\n"});
  web_.put("/m.nnef/", {"<html>"});
  web_.put("/m.nnef/graph.nnef", {R"(version 1.0; graph g(x) -> (y) {
    x = external(shape = [1, 1]); w = variable(shape = [1, 1], label = 'layer/w'); y = mul(x, w); })"});
  // The magic number and version, 4 bytes of data, rank 2, eight extents, and 32 bits; then the value 3.
  std::array<std::uint32_t, 33> tensor = {0x0001EF4E, 4, 2, 1, 1, 0, 0, 0, 0, 0, 0, 32};
  tensor.back() = std::bit_cast<std::uint32_t>(3.0F);
  web_.put("/m.nnef/layer/w.dat", {{reinterpret_cast<const char*>(tensor.data()), sizeof(tensor)}});
  for (const char* path : {"/m.nnef", "/m.nnef/", "/m.nnef/graph.nnef"}) EXPECT_EQ(weight_at(web_.url(path)), 3);
}

TEST_F(RemoteModel, TakesAnExistingFileAsLocal) {
  folder_.write("me@host:net.param", kStructure);
  const Path former = fs::current_path();
  fs::current_path(folder_.path());
  const bool remote = parse_location("me@host:net.param").is_remote();
  fs::current_path(former);
  EXPECT_FALSE(remote);
}

class Ssh : public RemoteModel {
 protected:
  void SetUp() override {
    if (!fs::exists(SshServer::kProgram)) GTEST_SKIP() << "openssh-server is not installed";
    unsetenv("SSH_AUTH_SOCK");
    setenv("HOME", folder_.path().c_str(), 1);
    server_.emplace();
    folder_.write(".ssh/config", fmt::format("Host board\n HostName 127.0.0.1\n Port {}\n", server_->port()));
    know(server_->host_key());
    server_->authorize(server_->make_key(folder_.path(".ssh/id_ed25519"), "ed25519"));
    structure_ = server_->put("my nets/net.param", kStructure);
    server_->put("my nets/net.bin", weights(3));
  }
  void TearDown() override { setenv("HOME", real_home_.c_str(), 1); }

  void know(const std::string& key, const std::string& other_lines = "") const {
    folder_.write(".ssh/known_hosts", fmt::format("{}[127.0.0.1]:{} {}", other_lines, server_->port(), key));
  }
  std::string url(const std::string& login) const {
    return fmt::format("scp://{}@127.0.0.1:{}{}", login, server_->port(), structure_);
  }

  const std::string real_home_ = std::getenv("HOME") != nullptr ? std::getenv("HOME") : "";
  const std::string address_ = SshServer::user() + "@board:my nets/net.param";
  std::optional<SshServer> server_;
  std::string structure_;
};

TEST_F(Ssh, BenchmarksAndThenUsesTheCache) {
  EXPECT_THAT(benchmark(address_), HasSubstr("note: fetched " + address_));
  server_->stop();
  EXPECT_THAT(run({"ridge", "inspect", address_}).err, HasSubstr("using the cached copy"));
}

TEST_F(Ssh, FetchesOnlyWhatChanged) {
  const auto put_weights = [&](float weight, int hours_ago) {
    const auto time = fs::last_write_time(folder_.path(".ssh/config")) - std::chrono::hours(hours_ago);
    fs::last_write_time(server_->put("my nets/net.bin", weights(weight)), time);
  };
  const FetchRequest request{
      ssh_location(fmt::format("127.0.0.1:{}", server_->port()), SshServer::user(), "", structure_)};
  put_weights(4, 2);
  EXPECT_EQ(weight_of(request), 4);
  put_weights(5, 2);  // the same size and time
  EXPECT_EQ(weight_of(request), 4);
  put_weights(5, 1);
  EXPECT_EQ(weight_of(request), 5);
}

TEST_F(Ssh, TellsWhatIsMissing) {
  fs::remove(Path(structure_).replace_extension(".bin"));
  EXPECT_FALSE(load_model(fetch_model({parse_location(address_)}).source).trained);
  EXPECT_THAT(error_at(SshServer::user() + "@board:my nets"), HasSubstr("not found, as a file or as a model's folder"));
}

TEST_F(Ssh, ChecksTheHostKey) {
  know(server_->host_key(), "elsewhere " + server_->make_key(folder_.path("ecdsa"), "ecdsa"));
  ASSERT_EQ(run({"/usr/bin/ssh-keygen", "-H", "-f", folder_.path(".ssh/known_hosts")}).status, 0);
  EXPECT_EQ(weight_at(address_), 3);
  know(server_->make_key(folder_.path("other"), "ed25519"));
  expect_refusal({"ridge", "inspect", address_}, "has changed, so this may be another machine");
  know(server_->host_key(), "@revoked * " + server_->host_key());
  EXPECT_THAT(error_at(address_), HasSubstr("the host key of"));
  fs::remove(folder_.path(".ssh/known_hosts"));
  expect_refusal({"ridge", "inspect", address_}, "is unknown; log in once with ssh");
}

TEST_F(Ssh, TriesEachKeyAndShowsNoPassword) {
  server_->authorize("");
  const std::string with_password = url(SshServer::user() + ":s3cret");
  EXPECT_THAT(error_at(with_password), testing::AllOf(HasSubstr("refused the login"), Not(HasSubstr("s3cret"))));
  server_->authorize(server_->make_key(folder_.path(".ssh/id_ecdsa"), "ecdsa"));
  EXPECT_EQ(weight_at(with_password), 3);
}

}  // namespace
}  // namespace ridge
