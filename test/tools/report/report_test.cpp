#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "support/text.h"
#include "test/helpers/process.h"

namespace ridge {
namespace {

using Json = nlohmann::json;

constexpr const char* kBrowser = "/usr/bin/chromium";
constexpr const char* kHostile = "</script><img src=x onerror=alert(1)><!-- a|b @c";

// It runs after the page's own scripts, tries the page as a reader would, and leaves only the bytes of what it saw.
constexpr std::string_view kProbe = R"js(<script>
const all = (selector) => [...document.querySelectorAll(selector)];
const firstCells = () => all("#rows tbody tr").map((row) => row.cells[0].textContent);
const isDrawn = (canvas) => Chart.getChart(canvas).getSortedVisibleDatasetMetas().some((series) =>
  series.data.some(({ x, y }) => x > 0 && x < canvas.clientWidth && y > 0 && y < canvas.clientHeight)) &&
  canvas.toDataURL() !== canvas.cloneNode().toDataURL();
const seen = { answer: all("h1")[0].textContent, rows: firstCells(), images: all("img").length, charts: [], blank: [],
               sections: all("section").map(({ id }) => id), overflow: document.body.scrollWidth > innerWidth,
               scrolls: all("#rows .scroll").some((table) => table.scrollWidth > table.clientWidth) };
const lookAtCharts = () => all("canvas").forEach((canvas) => seen[isDrawn(canvas) ? "charts" : "blank"].push(canvas.ariaLabel));
lookAtCharts();
seen.winners = all("#networks .strong").map((cell) => cell.textContent);
for (const menu of all("select")) {
  for (let i = 0; i < Math.min(menu.length, 5); ++i) {
    menu.value = i;
    menu.dispatchEvent(new Event("change"));
    lookAtCharts();
  }
}
all("#rows th")[1].click();
seen.quickest = firstCells()[0];
all("#rows th")[1].click();
seen.slowest = firstCells()[0];
all("#rows input")[0].value = "NCNN batch:2";
all("#rows input")[0].dispatchEvent(new Event("input"));
seen.filtered = firstCells();
document.documentElement.textContent = ` ${new TextEncoder().encode(JSON.stringify(seen)).join(" ")} `;
</script></body>)js";

Json timed(const std::string& name, double ms, Json counters = Json::object()) {
  counters.update({{"name", name}, {"real_time", ms}, {"time_unit", "ms"}});
  return counters;
}

Json network(const std::string& model, const std::string& engine, double ms, int size = 8, int batch = 1, int cores = 1,
             int threads = 1) {
  return timed(fmt::format("{}/{}/f32/shape:{}x{}/batch:{}/cores:{}/threads:{}/manual_time", model, engine, size, size,
                           batch, cores, threads),
               ms,
               {{"min_ms", ms * 0.9},
                {"p50_ms", ms},
                {"p90_ms", ms * 1.1},
                {"p99_ms", ms * 1.2},
                {"max_ms", ms * 2},
                {"max_error", 1e-6 * ms},
                {"histogram_ms", {{ms, 7}, {2 * ms, 1}}},
                {"tenth0_ms", ms},
                {"tenth1_ms", ms}});
}

Json sweep(double slowness) {
  Json rows = Json::array();
  for (const auto& [engine, ms] : {std::pair("simd", 10 * slowness), {"ncnn", 30.0}}) {
    rows.insert(rows.end(),
                {network("net", engine, ms), network("net", engine, ms * 4, 16), network("net", engine, ms * 2, 8, 2),
                 network("net", engine, ms, 8, 1, 2), network("net", engine, ms / 2, 8, 1, 2, 2)});
  }
  return rows;
}

class Reports : public ProgramTest {
 protected:
  std::string save(const std::string& name, const Json& rows, const Json& context = Json::object()) const {
    return folder_.write(name, Json{{"context", context}, {"benchmarks", rows}}.dump());
  }

  std::string made(const std::string& output, std::vector<std::string> files) const {
    files.insert(files.begin(), {"ridge", "report", "-o", folder_.path(output)});
    const Outcome outcome = run(files);
    EXPECT_EQ(outcome.status, 0) << outcome.err;
    return read_file(folder_.path(output));
  }

  // In a browser that can resolve no name. Any message on its console fails the test.
  Json browse(std::string page, const std::string& window) const {
    page.replace(page.rfind("</body>"), 7, kProbe);
    const Outcome outcome =
        run({kBrowser, "--headless", "--no-sandbox", "--disable-gpu", "--disable-background-networking",
             "--host-resolver-rules=MAP * ~NOTFOUND", "--enable-logging=stderr",
             "--user-data-dir=" + folder_.path("browser"), "--window-size=" + window, "--dump-dom",
             "file://" + folder_.write("probed.html", page)});
    EXPECT_THAT(outcome.err, Not(HasSubstr("CONSOLE")));
    std::string seen;
    for (const std::string_view word : words(outcome.out)) {
      if (const std::optional<int> byte = parse_number<int>(word)) seen += static_cast<char>(*byte);
    }
    return Json::parse(seen);
  }
};

#define RIDGE_NEED_BROWSER() \
  if (!std::filesystem::exists(kBrowser)) GTEST_SKIP() << "there is no " << kBrowser

TEST_F(Reports, StartWithTheAnswer) {
  EXPECT_THAT(made("a.md", {save("one.json", sweep(1))}),
              testing::StartsWith("**net runs fastest on simd (8x8, batch 1, 2 threads on 2 cores), in 5.00 ms: 3.00 "
                                  "times as fast as ncnn.**"));
  // A smaller input is no better setting, and auto is no rival of simd.
  const Json rows = {network("a", "simd", 2),
                     network("a", "auto", 3),
                     network("a", "ncnn", 4),
                     network("a", "ncnn", 1, 4),
                     network("b", "simd", 8),
                     network("b", "ncnn", 1),
                     timed("c/ncnn", 0, {{"error_occurred", true}, {"error_message", "it broke"}})};
  EXPECT_THAT(
      made("b.MD", {save("many.json", rows)}),
      testing::AllOf(
          HasSubstr(
              "ncnn is the fastest engine on 1 of 2 networks, and simd on 1, with 1 thread; the winner is 4.00 times"),
          HasSubstr("1 row failed."), HasSubstr("| c/ncnn | it broke |")));
}

TEST_F(Reports, NameWinnersByTheMedianAndCallNoiseATie) {
  Json preempted = network("a", "simd", 2);
  preempted["real_time"] = 50;
  EXPECT_THAT(made("a.md", {save("a.json", {preempted, network("a", "ncnn", 4)})}),
              HasSubstr("on simd (8x8, batch 1, 1 thread on 1 core), in 2.00 ms: 2.00 times"));
  const Json close = {network("b", "simd", 2), network("b", "ncnn", 2.02)};
  EXPECT_THAT(made("a.md", {save("a.json", close)}), testing::AllOf(HasSubstr("a tie"), HasSubstr("| ncnn | tie |")));
  EXPECT_THAT(made("a.md", {save("a.json", {close[0], close[1], preempted, network("a", "ncnn", 4)})}),
              HasSubstr("simd is the fastest engine on 1 of 2 networks, and there is a tie on 1"));
}

TEST_F(Reports, GiveNoP99FromFewRunsAndAColumnForEachAxis) {
  Json row = timed("net/simd/int8/shape:8x8/batch:1/cores:1/threads:1/algorithm:direct/manual_time", 2,
                   {{"p99_ms", 3}, {"iterations", 99}});
  EXPECT_THAT(made("a.html", {save("a.json", Json::array({row}))}), Not(HasSubstr("\"p99_ms\":")));
  row["iterations"] = 100;
  EXPECT_THAT(made("a.html", {save("a.json", Json::array({row}))}), HasSubstr("\"p99_ms\":3"));
  EXPECT_THAT(made("a.csv", {folder_.path("a.json")}),
              testing::AllOf(HasSubstr(",algorithm,model,precision,contender\n"), HasSubstr(",net,simd,2,"),
                             HasSubstr(",direct,net,int8,simd int8 algorithm:direct\n")));
}

TEST_F(Reports, TakeTwoInOrderAndMoreByDate) {
  const auto dated = [&](const char* name, double ms, const char* date) {
    return save(name, Json::array({timed("BM_a", ms)}), {{"date", date}});
  };
  const std::string first = dated("1.json", 1, "2026-01-01T12:00:00+09:00");
  const std::string second = dated("2.json", 2, "2026-01-01T08:00:00+00:00");
  EXPECT_THAT(made("a.md", {second, first}), HasSubstr("| BM_a | faster | 2.00 ms | 1.00 ms | -50.0% |"));
  EXPECT_THAT(made("a.md", {dated("3.json", 3, "2026-02-01 00:00:00"), second, first}),
              HasSubstr("| BM_a | slower | 2.00 ms | 3.00 ms |"));
}

TEST_F(Reports, KeepMachinesApart) {
  const std::string text =
      made("a.md", {save("a.json", Json::array({network("net", "simd", 1)}), {{"cpu_model", "A"}}),
                    save("b.json", Json::array({network("net", "ncnn", 9)}), {{"cpu_model", "B"}})});
  EXPECT_THAT(text, testing::AllOf(HasSubstr("| net on A | simd |"), HasSubstr("| net on B | ncnn |"),
                                   HasSubstr("1 of 2 pairs of network and machine"), Not(HasSubstr("times as fast"))));
}

TEST_F(Reports, CompareMachinesOfDifferentSizesByTheirQuickestRows) {
  const Json workstation = {network("net", "simd", 3, 8, 1, 16, 1), network("net", "simd", 1, 8, 1, 16, 16),
                            network("alike", "simd", 2)};
  const Json board = {network("net", "simd", 9, 8, 1, 4, 4), network("alike", "simd", 8)};
  const std::string text =
      made("a.md", {save("a.json", workstation, {{"cpu_model", "A"}}), save("b.json", board, {{"cpu_model", "B"}})});
  EXPECT_THAT(text, HasSubstr("batch:1/manual_time | 1.00 ms (16 threads) | 9.00 ms (4 threads) | A | 9.00 |"));
  EXPECT_THAT(text, HasSubstr("threads:1/manual_time | 2.00 ms | 8.00 ms | A | 4.00 |"));
  EXPECT_THAT(text, Not(HasSubstr("2.00 ms (1 thread)")));
}

TEST_F(Reports, KeepNamesAsTextInEveryForm) {
  const std::string file =
      save("odd.json", {timed(kHostile, 1), timed("=1+1", 2, {{"label", "@SUM(A1)"}, {"-x", -1}})});
  EXPECT_THAT(made("a.html", {file}), Not(HasSubstr("<img")));
  EXPECT_THAT(made("a.svg", {file}), testing::AllOf(Not(HasSubstr("<img")), HasSubstr("&#60;/script&#62;")));
  EXPECT_THAT(made("a.md", {file}), testing::AllOf(Not(HasSubstr("<")), HasSubstr("a\\|b @&#8203;c")));
  EXPECT_THAT(
      made("a.csv", {file}),
      testing::AllOf(HasSubstr(",\"'-x\"\n"), HasSubstr("\n\"'=1+1\",odd.json,\"'=1+1\",,2,1,,\"'@SUM(A1)\",-1\n")));
}

TEST_F(Reports, RefuseBadInputAndLeaveTheOutputAlone) {
  const std::string page = folder_.write("page.html", "as it was");
  const auto refuse = [&](const std::string& text, const char* cause) {
    expect_refusal({"ridge", "report", folder_.write("bad.json", text), "-o", page}, cause);
  };
  refuse("{\"benchmarks\": [", "incomplete");
  refuse(R"({"benchmarks": []})", "no benchmark");
  refuse(R"({"ridge_profile_version": 2})", "version 2");
  refuse(R"({"ridge_profile_version": 1, "model": "a"})", "not a whole profile");
  EXPECT_EQ(read_file(page), "as it was");
  expect_refusal({"ridge", "report", save("a.json", sweep(1)), "-o", "a.pdf"}, "must end in");
}

TEST_F(Reports, ThePageDrawsEveryChartAndItsTableWorks) {
  RIDGE_NEED_BROWSER();
  const std::string model = folder_.write(
      "net.param", "7767517\n2 2\nInput in 0 1 x 0=8 1=8 2=4\nConvolution </script> 1 1 x y 0=4 1=1 6=16\n");
  const std::string profile =
      folder_.write("profile.json", run({"ridge", "profile", model, "--time=0.01", "--json"}).out);
  Json rows = sweep(2);
  rows.push_back(timed(kHostile, 0.5));
  rows.push_back(timed("gone", 0, {{"skipped", true}, {"skip_message", kHostile}}));
  rows.push_back(timed("gemm/simd/f32/m8n8k8/batch:1/threads:1/real_time", 1, {{"gflops", 5}, {"gbps", 2}}));
  const Json context = {{"peak_gflops_1", "100"}, {"memory_gbps_1", "20"}, {"noise", kHostile}};
  const std::string page = made("a.html", {save("old.json", sweep(1)), save("new.json", rows, context), profile});
  for (const char* window : {"1200,900", "360,700"}) {
    const Json seen = browse(page, window);
    EXPECT_THAT(seen["answer"].get<std::string>(), HasSubstr("5 rows got slower"));
    EXPECT_EQ(seen["sections"],
              (Json{"networks", "kernels", "others", "curves", "roofline", "changes", "rows", "absences", "machine"}));
    EXPECT_THAT(seen["charts"].get<std::vector<std::string>>(),
                testing::IsSupersetOf({"Threads", "Cores", "Batch", "Input size", "Latency of single runs",
                                       "Latency histogram", "Time against error", "Drift over a long run",
                                       "Trend over the reports", "Under a peak of 100 GFLOP/s"}));
    EXPECT_EQ(seen["blank"], Json::array());
    EXPECT_EQ(seen["images"], 0);
    EXPECT_EQ(seen["overflow"], false);
    EXPECT_EQ(seen["scrolls"], window == std::string("360,700"));
    EXPECT_EQ(seen["quickest"], kHostile);
    EXPECT_THAT(seen["slowest"].get<std::string>(), HasSubstr("ncnn/f32/shape:16x16"));
    EXPECT_EQ(seen["filtered"], Json{"net/ncnn/f32/shape:8x8/batch:2/cores:1/threads:1/manual_time"});
  }
}

TEST_F(Reports, ThePageKeepsTheWinnerAmongTooManyEngines) {
  RIDGE_NEED_BROWSER();
  Json rows = {network("net", "the_last", 1)};
  for (int i = 0; i < 24; ++i) rows.push_back(network("net", fmt::format("engine{}", i), 2 + i));
  const Json seen = browse(made("a.html", {save("a.json", rows)}), "1200,900");
  EXPECT_EQ(seen["winners"], Json{"1 ms"});
  EXPECT_THAT(seen["charts"][0].get<std::string>(), HasSubstr("the quickest 20 of 25"));
}

TEST_F(Reports, ThePageSortsAllOfTenThousandRowsAndDrawsOnlySome) {
  RIDGE_NEED_BROWSER();
  Json rows = Json::array();
  for (int i = 0; i < 10'000; ++i) rows.push_back(timed(fmt::format("BM_{}/{}", i % 50, i + 1), 1 + i));
  const Json seen = browse(made("a.html", {save("large.json", rows)}), "1200,900");
  EXPECT_EQ(seen["rows"].size(), 100U);
  EXPECT_EQ(seen["slowest"], "BM_49/10000");
  EXPECT_EQ(seen["blank"], Json::array());
}

TEST_F(Reports, ReadGoogleBenchmarksOwnSamples) {
  RIDGE_NEED_CORPUS();
  for (const auto& file : std::filesystem::directory_iterator(corpus() / "gbench")) {
    if (file.path().extension() != ".json") continue;
    EXPECT_THAT(made("a.md", {file.path()}), HasSubstr(" take")) << file;
  }
}

}  // namespace
}  // namespace ridge
