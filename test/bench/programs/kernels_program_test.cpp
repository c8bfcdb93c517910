#include "test/helpers/benchmark_test.h"

namespace ridge {
namespace {

using KernelsProgram = BenchmarkTest;

TEST_F(KernelsProgram, NamesEachPieceOfWorkOnce) {
  const std::string file = folder_.write("shapes", "mb4ic64ih56oc64oh56kh3ph1n\"a\"\nmb4_g1ic64oc64_ih56kh3ph1\n");
  EXPECT_THAT(
      list({"ridge-kernels", "--provider", "simd", "--threads=1", "--shapes", file, "--shapes=max_ic64ih112kh3sh2"}),
      ElementsAre("conv/simd/f32/ic64ih56oc64kh3ph1/batch:4/threads:1/real_time",
                  "pool/simd/f32/max_ic64ih112kh3sh2/batch:1/threads:1/real_time"));
  EXPECT_THAT(
      list({"ridge-kernels", "--provider=eigen", "--threads=2", "--shapes=m256n256k256", "--batch=1..2", "--cold"}),
      ElementsAre("gemm/eigen/f32/m256n256k256/batch:1/threads:2/cold:1/real_time",
                  "gemm/eigen/f32/m256n256k256/batch:2/threads:2/cold:1/real_time"));
  // Nine distinct convolutions, five poolings, three dense layers and a softmax.
  EXPECT_EQ(list({"ridge-kernels", "--provider=simd", "--threads=1", "--model=vgg16"}).size(), 18U);
}

TEST_F(KernelsProgram, ListsTheLayersOfATransformerAtEachLength) {
  const std::vector<std::string> names =
      list({"ridge-kernels", "--provider=simd", "--threads=1", "--model=bert_base", "--dim=seq=16,32"});
  EXPECT_THAT(names, testing::IsSupersetOf({"attention/simd/f32/h12q16k16d64_mask/batch:1/threads:1/real_time",
                                            "norm/simd/f32/layer_32x768/batch:1/threads:1/real_time"}));
  // At each length three GEMMs, the attention and the norm; and the pooler's GEMM.
  EXPECT_EQ(names.size(), 11U);
  expect_refusal({"ridge-kernels", "--model=bert_base", "--dim=sec=16"}, "did you mean 'seq'");
}

TEST_F(KernelsProgram, TimesEveryFamilyAndCountsOnlyAgreedOperations) {
  const std::string shapes =
      "--shapes=2x5x7:1x7x9t,h4kv2q5k7d8_causal_mask,layer_5x24,rms_5x24,group_g2ic8ih3,softmax_1x5x3x3_axis1";
  const Json rows = report({"ridge-kernels", "--provider=simd", "--threads=1", "--batch=2", shapes})["benchmarks"];
  ASSERT_EQ(rows.size(), 6U);
  for (std::size_t i = 0; i < rows.size(); ++i) {
    EXPECT_GT(rows[i].value("gbps", 0.0), 0) << error_of(rows[i]);
    EXPECT_EQ(rows[i].contains("gflops"), i < 2) << rows[i]["name"];
  }
}

TEST_F(KernelsProgram, TimesWhatAProviderDoesInPlaceOfAKernelThatItLacks) {
  const std::string shapes = "--shapes=deconv_g2ic8ih5oc6oh10kh3sh2ph1";
  const Json rows =
      report({"ridge-kernels", "--provider=simd,eigen", shapes, "--threads=2", "--batch=2"})["benchmarks"];
  EXPECT_THAT(rows[0].value("label", ""), AllOf(HasSubstr("lowered to conv"), HasSubstr("depth_to_space")));
  EXPECT_THAT(rows[0].value("label", ""), testing::Not(HasSubstr("convert")));
  if (std::ranges::count(available_providers(), "eigen") > 0) {
    EXPECT_THAT(error_of(rows[1]), AllOf(HasSubstr("skipped"), HasSubstr("to simd")));
  }
  const Json lower =
      report({"ridge-kernels", "--provider=simd", shapes, "--threads=1", "--precision=f16,int8"})["benchmarks"];
  EXPECT_GT(lower[0].value("gflops", 0.0), 0) << error_of(lower[0]);
  EXPECT_THAT(error_of(lower[1]), HasSubstr("scales"));
}

TEST_F(KernelsProgram, ReportsCountersThatAgreeWithTheTime) {
  measure_peaks();
  const Json json =
      report({"ridge-kernels", "--shapes=m32n32k32", "--threads=1", "--batch=2", "--provider=all,reference,c"});
  EXPECT_EQ(json["benchmarks"].size(), available_providers().size());
  for (const Json& row : json["benchmarks"]) {
    const char* peak_key = row.contains("kernel_ms") ? "opencl_peak_gflops_1" : "peak_gflops_1";
    const double peak = std::stod(json["context"][peak_key].get<std::string>());
    const double nanoseconds = row["real_time"].get<double>() * 1e3;
    EXPECT_NEAR(row["gflops"].get<double>() * nanoseconds, 2 * 64 * 32 * 32, 1);
    EXPECT_NEAR(row["gbps"].get<double>() * nanoseconds, 4 * (2 * 64 * 32 + 32 * 32), 1);
    EXPECT_NEAR(row["gflops"].get<double>() * 100 / row["peak_percent"].get<double>(), peak, 0.06);
    EXPECT_LE(row["max_error"].get<double>(), 1e-4);
    EXPECT_NE(row["label"], "");
  }
  for (const char* key :
       {"cpu_model", "instruction_set", "governor", "cpu_quota", "compiler", "commit", "command_line"}) {
    EXPECT_TRUE(json["context"].contains(key)) << key;
  }
  EXPECT_THAT(last_.out, testing::ContainsRegex("median .* lead .* of peak"));
}

TEST_F(KernelsProgram, RatesFollowWallTimeWhenTheCallerSleeps) {
  const Json row =
      report({"ridge-faulty", "--kernels", "--provider=sleeping", "--shapes=m1n1k1", "--threads=1"})["benchmarks"][0];
  EXPECT_LE(row["iterations"].get<int>(), 14);
  EXPECT_LE(row["gflops"].get<double>(), 2 / 2e6);
}

TEST_F(KernelsProgram, AWrongLastItemFailsItsRowAlone) {
  const Json rows = report({"ridge-faulty", "--kernels", "--provider=wrong_last,simd", "--shapes=m8n8k8", "--threads=1",
                            "--batch=4", "--cold"},
                           1)["benchmarks"];
  EXPECT_THAT(error_of(rows[0]), HasSubstr("wrong answer"));
  EXPECT_FALSE(rows[0].contains("gflops"));
  EXPECT_GT(rows[1]["gflops"].get<double>(), 0);
}

TEST_F(KernelsProgram, WhatCannotRunIsARowWithAReasonInEveryFormat) {
  const Json rows = report({"ridge-faulty", "--kernels", "--provider=sleeping", "--shapes=m8n8k8", "--threads=1",
                            "--precision=int8,f32", "--benchmark_format=csv"})["benchmarks"];
  EXPECT_THAT(error_of(rows[0]), HasSubstr("no int8 kernels"));
  EXPECT_EQ(error_of(rows[1]), "");
  EXPECT_THAT(last_.out, HasSubstr("\"gflops\""));
}

TEST_F(KernelsProgram, LowerPrecisionsHaveTheirDistanceFromF32) {
  const Json rows = report({"ridge-kernels", "--provider=simd", "--shapes=ic8ih9oc8kh3", "--threads=1",
                            "--precision=f32,f16,int8"})["benchmarks"];
  EXPECT_FALSE(rows[0].contains("precision_error"));
  EXPECT_THAT(rows[1].value("label", ""), HasSubstr("f32 arithmetic"));
  EXPECT_GT(rows[1].value("precision_error", 0.0), 1e-5);
  EXPECT_GT(rows[2].value("precision_error", 0.0), rows[1].value("precision_error", 0.0));
  EXPECT_EQ(rows[2]["max_error"], 0);
}

#if defined(__x86_64__)
TEST_F(KernelsProgram, OneDnnGetsSevenBitsWhenItIsKeptFromDotProducts) {
  const ScopedVariable cap("ONEDNN_MAX_CPU_ISA", "AVX2");
  const Json row = report({"ridge-kernels", "--provider=onednn", "--shapes=ic32ih9oc32kh3", "--threads=1",
                           "--precision=int8"})["benchmarks"][0];
  if (error_of(row).starts_with("skipped")) GTEST_SKIP() << error_of(row);
  EXPECT_THAT(row.value("label", ""), HasSubstr("7-bit weights"));
}
#endif

TEST_F(KernelsProgram, Int8HasAPeakOfItsOwn) {
  measure_peaks();
  const Json json =
      report({"ridge-kernels", "--provider=simd", "--shapes=m64n64k64", "--threads=1", "--precision=int8"});
  const double peak = std::stod(json["context"].value("int8_peak_gflops_1", "0"));
  const Json& row = json["benchmarks"][0];
  EXPECT_NEAR(row.value("peak_percent", 0.0) * peak / 100 / row.value("gflops", 0.0), 1, 0.01);
}

TEST_F(KernelsProgram, WritesStrictJsonWhenACounterIsAlwaysZero) {
  const Json json = report({"ridge-kernels", "--provider=reference", "--shapes=m8n8k8", "--threads=1",
                            "--benchmark_repetitions", "2", "--benchmark_format=json"});
  EXPECT_EQ(json["benchmarks"].back()["aggregate_name"], "cv");
  EXPECT_TRUE(Json::accept(last_.out));
}

TEST_F(KernelsProgram, RefusesBadInputInOneLine) {
  expect_refusal({"ridge-kernels", "--provider=onedn"}, "did you mean 'onednn'");
  expect_refusal({"ridge-kernels", "--thread=1"}, "did you mean '--threads'");
  expect_refusal({"ridge-kernels", "--threads=4..1"}, "backwards");
  expect_refusal({"ridge-kernels", "--threads=", "--cold"}, "needs a value");
  expect_refusal({"ridge-kernels", "--shapes=ic3"}, "ih is missing");
  expect_refusal({"ridge-kernels", "--shapes=no/such_file_1"}, "No such file");
  expect_refusal({"ridge-kernels", "--precision=f64"}, "unknown precision");
  expect_refusal({"ridge-kernels", "--benchmark_nonsense=1"}, "--benchmark_nonsense");
  expect_refusal({"ridge-kernels", "--benchmark_format=xml"}, "bad value");
  expect_refusal({"ridge-kernels", "--benchmark_filter=nothing"}, "nothing");
  expect_refusal({"ridge-kernels", "--benchmark_out=" + folder_.path("none/report.json")}, "cannot write");
}

}  // namespace
}  // namespace ridge
