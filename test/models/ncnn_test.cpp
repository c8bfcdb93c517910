#include <fmt/format.h>

#include "models/model.h"
#include "test/helpers/fixtures.h"

namespace ridge {
namespace {

template <class Number>
std::string bytes_of(const std::vector<Number>& numbers) {
  return {reinterpret_cast<const char*>(numbers.data()), numbers.size() * sizeof(Number)};
}

std::string floats(const std::vector<float>& numbers) { return bytes_of(numbers); }

class Ncnn : public testing::Test {
 protected:
  // `layers` start on line 4, after an input "x" with these settings.
  Model load(const std::string& input, const std::vector<std::string>& layers, const std::string& weights = "") const {
    std::filesystem::remove(folder_.path("m.bin"));
    if (!weights.empty()) folder_.write("m.bin", weights);
    const std::string text =
        fmt::format("7767517\n{0} {0}\nInput in 0 1 x {1}\n{2}\n", layers.size() + 1, input, fmt::join(layers, "\n"));
    return load_model(folder_.write("m.param", text));
  }

  std::string error(const std::vector<std::string>& layers, const std::string& weights = "") const {
    return input_error([&] { load("0=2", layers, weights); });
  }

  TemporaryFolder folder_;
};

TEST_F(Ncnn, ReadsOddNumbers) {
  EXPECT_THAT(run_on(load("0=2", {"Clip c 1 1 x y 0=.00001 1=inf"}).graph, {-1, 1e30F}), ElementsAre(1e-5F, 1e30F));
  const Model leaky = load("0=1", {"InnerProduct f 1 1 x y 0=1 2=1 9=2 -23310=1,-55.8"}, floats({0, 1}));
  EXPECT_THAT(run_on(leaky.graph, {-1}), ElementsAre(55.8F));
  EXPECT_THAT(run_on(load("0=1", {"DarknetActivation d 1 1 x y 0=3"}).graph, {-2}), ElementsAre(-2));
}

TEST_F(Ncnn, ReadsHalfAndTableWeights) {
  const std::string layer = "InnerProduct f 1 1 x y 0=3 1=1 2=3";
  const std::string halves = bytes_of<std::uint16_t>({0x6B47, 0x0130, 0x3c00, 0xc100, 0x3800, 0});
  EXPECT_THAT(run_on(load("0=1", {layer}, halves + floats({0, 0, 10})).graph, {2}), ElementsAre(2, -5, 11));
  std::vector<float> table(256);
  table[7] = 3;
  const std::string indexed = bytes_of<std::uint32_t>({1}) + floats(table) + bytes_of<std::uint8_t>({7, 0, 7, 0});
  EXPECT_THAT(run_on(load("0=1", {layer}, indexed + floats({0, 1, 0})).graph, {2}), ElementsAre(6, 1, 6));
}

TEST_F(Ncnn, OrdersBatchNormsWeights) {
  const Model model =
      load("0=1 1=1 2=1", {"BatchNorm b 1 1 x y 0=1 1=1", "Scale s 1 1 y z 0=1 1=1"}, floats({6, 1, 3, 10, 2, 100}));
  EXPECT_THAT(run_on(model.graph, {5}), near({2 * ((5 - 1) / 2.0F * 6 + 10) + 100}));
}

TEST_F(Ncnn, PoolsAsNcnnDoes) {
  const std::string row = "0=4 1=1 2=1";
  const std::vector<float> ones = {1, 1, 1, 1};
  EXPECT_THAT(run_on(load(row, {"Pooling p 1 1 x y 0=1 1=3 11=1 2=2 3=1 13=0"}).graph, ones), near({1, 1, 1}));
  EXPECT_THAT(run_on(load(row, {"Pooling p 1 1 x y 0=1 1=3 11=1 2=2 3=1 13=0 6=1"}).graph, ones),
              near({2 / 3.F, 1, 1 / 3.F}));
  EXPECT_THAT(run_on(load(row, {"Pooling p 1 1 x y 1=3 11=1 2=2 5=1"}).graph, {1, 2, 3, 4}), ElementsAre(3));
  EXPECT_THAT(run_on(load(row, {"Pooling p 1 1 x y 1=3 11=1 2=2 5=3"}).graph, {1, 2, 3, 4}), ElementsAre(2, 4));
}

TEST_F(Ncnn, CountsAxesWithoutTheBatch) {
  const std::vector<float> six = {0, 1, 2, 3, 4, 5};
  const std::string image = "0=3 1=1 2=2";
  EXPECT_THAT(run_on(load(image, {"Permute p 1 1 x y 0=3"}).graph, six), ElementsAre(0, 3, 1, 4, 2, 5));
  EXPECT_THAT(run_on(load(image, {"Slice s 1 2 x a b -23300=2,1,-233 1=2", "Concat c 2 1 b a y 0=-1"}).graph, six),
              ElementsAre(1, 2, 0, 4, 5, 3));
  EXPECT_THAT(run_on(load(image, {"Crop c 1 1 x y -23309=1,1 -23310=1,2 -23311=1,0"}).graph, six),
              ElementsAre(3, 4, 5));
  EXPECT_THAT(run_on(load(image, {"Pooling p 1 1 x m 4=1", "BinaryOp b 2 1 x m y 0=7"}).graph, six),
              ElementsAre(2, 1, 0, 2, 1, 0));
}

TEST_F(Ncnn, ReadsAFileAsPeopleSaveIt) {
  folder_.write("M.BIN", floats({0, 3}));
  const std::string text =
      "\xEF\xBB\xBF"
      "7767517\r\n\r\n2 2\r\nInput\tin 0 1 x 0=1 \r\n\r\n InnerProduct f 1 1 x y 0=1\t2=1\r\n\r\n";
  EXPECT_THAT(run_on(load_model(folder_.write("M.PARAM", text)).graph, {2}), ElementsAre(6));
  EXPECT_EQ(load_model(folder_.write("named otherwise.txt", text)).format, "ncnn");
}

TEST_F(Ncnn, NamesTheLineOfAFault) {
  for (const char* line :
       {"Clip c 1 1 x y -23310=-1,1", "Clip c 1 1 x y -23310=2000000000,1", "Clip c 1 1 x y -23310=3,1,2",
        "Clip c 1 1 x y 0=abc", "Clip c 1 1 x y 99=1", "Clip c 5 1 x y", "Clip c 1 1 nothing y", "Clip c 0 1 y",
        "InnerProduct f 1 1 x y 0=3 2=7", "InnerProduct f 1 1 x y 0=-3 2=6", "Convolution c 1 1 x y 0=1 1=1 3=0 6=2",
        "Reshape r 1 1 x y 0=3", "Softmax s 1 1 x y 0=4 1=1"}) {
    EXPECT_THAT(error({line}), HasSubstr("m.param:4: ")) << line;
  }
}

TEST_F(Ncnn, NeverIgnoresASettingOrALayer) {
  EXPECT_THAT(error({"Convolution c 1 1 x y 0=1 1=1 6=2 18=0.5"}), HasSubstr("18=0.5 is not supported"));
  EXPECT_THAT(error({"LSTM a 1 1 x y", "GRU b 1 1 y z"}), HasSubstr("unsupported operators: GRU, LSTM"));
}

TEST_F(Ncnn, NamesWhatIsWrongWithTheWeights) {
  const std::vector<std::string> layers = {"InnerProduct f 1 1 x y 0=1 2=2"};
  EXPECT_THAT(error(layers, floats({0, 1})), HasSubstr("shorter"));
  EXPECT_THAT(error(layers, floats({0, 1, 2, 3})), HasSubstr("longer"));
  EXPECT_THAT(error(layers, "version https://git-lfs.github.com/spec/v1\n"), HasSubstr("Git LFS"));
  EXPECT_THAT(error(layers, "\n<!DOCTYPE html>\n"), HasSubstr("HTML"));
  EXPECT_FALSE(load("0=2", layers).trained);
}

TEST_F(Ncnn, AsksForASizeThatTheFileLacks) {
  EXPECT_THAT(input_error([&] { load("", {"ReLU r 1 1 x y"}); }), HasSubstr("--shape"));
}

}  // namespace
}  // namespace ridge
