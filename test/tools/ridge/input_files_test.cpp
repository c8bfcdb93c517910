#include "tools/ridge/common/input_files.h"

#include "formats/tflite/schema_generated.h"
#include "models/loading.h"
#include "test/helpers/fixtures.h"
#include "tools/ridge/data/data_set.h"

namespace ridge {
namespace {

namespace schema = tflite::schema;
using namespace std::string_literals;
using schema::Type;

class UsersInputs : public testing::Test {
 protected:
  // Of two elements.
  std::string array(const std::string& type, const std::string& elements) const {
    const std::string header = "{'descr': '" + type + "', 'fortran_order': False, 'shape': (1, 1, 2, 1), }\n";
    return folder_.write("x.npy", "\x93NUMPY\x01\0"s + static_cast<char>(header.size()) + '\0' + header + elements);
  }

  // A TFLite model that only converts its input. Quantised tensors have a scale of 0.5 and a zero point of 10.
  std::string model(Type input) const {
    flatbuffers::FlatBufferBuilder flat;
    const auto tensor = [&](const char* name, Type type) {
      const std::vector<std::int32_t> shape = {1, 1, 2, 1};
      const std::vector<float> scales(type == Type::FLOAT32 ? 0 : 1, 0.5F);
      const std::vector<std::int64_t> zeros(scales.size(), 10);
      return schema::CreateTensorDirect(flat, &shape, type, 0, name,
                                        schema::CreateQuantizationDirect(flat, &scales, &zeros));
    };
    const bool takes_floats = input == Type::FLOAT32;
    const std::vector tensors = {tensor("x", input), tensor("y", takes_floats ? Type::UINT8 : Type::FLOAT32)};
    const std::vector<std::int32_t> inputs = {0};
    const std::vector<std::int32_t> outputs = {1};
    const std::vector layers = {schema::CreateOperatorDirect(flat, 0, &inputs, &outputs)};
    const std::vector codes = {schema::CreateOperatorCodeDirect(
        flat, 0, nullptr, 1, takes_floats ? schema::Builtin::QUANTIZE : schema::Builtin::DEQUANTIZE)};
    const std::vector graphs = {schema::CreateSubgraphDirect(flat, &tensors, &inputs, &outputs, &layers)};
    const std::vector buffers = {schema::CreateBuffer(flat)};
    schema::FinishModelBuffer(flat, schema::CreateModelDirect(flat, 3, &codes, &graphs, &buffers));
    return folder_.write(".m.tflite", {reinterpret_cast<const char*>(flat.GetBufferPointer()), flat.GetSize()});
  }

  std::vector<float> given(Type input, const std::string& file) const {
    return InputFiles(InputOptions{{file}}).tensors(load_model(model(input)).graph)[0].values;
  }

  TemporaryFolder folder_;
};

TEST_F(UsersInputs, ArraysMayHaveAnyNumericTypeInEitherByteOrder) {
  const std::vector<std::tuple<std::string, std::string, std::vector<float>>> cases = {
      {"|b1", "\0\x01"s, {0, 1}},
      {"<i2", "\xFE\xFF\0\x01"s, {-2, 256}},
      {">i2", "\xFF\xFE\x01\0"s, {-2, 256}},
      {"<u2", "\xFE\xFF\0\x01"s, {65534, 256}},
      {"<u4", "\0\0\0\x80\x01\0\0\0"s, {0x1p31F, 1}},
      {">u8", "\x80\0\0\0\0\0\0\0\0\0\0\0\0\0\0\x01"s, {0x1p63F, 1}},
      {">f2", "\x3C\0\xC1\0"s, {1, -2.5F}},
      {">f4", "\x3F\x80\0\0\xC0\x20\0\0"s, {1, -2.5F}}};
  for (const auto& [type, elements, values] : cases) EXPECT_EQ(read_npy(array(type, elements)).values, values) << type;
}

TEST_F(UsersInputs, IntegersAreTheStoredValuesOfAQuantisedInput) {
  EXPECT_THAT(given(Type::UINT8, array("|u1", "\0\xC8"s)), ElementsAre(-5, 95));
  EXPECT_THAT(given(Type::INT8, array("|i1", "\x80\x0C")), ElementsAre(-69, 1));
  EXPECT_THAT(given(Type::INT8, array("<i2", "\xFE\xFF\x0C\0"s)), ElementsAre(-6, 1));
  EXPECT_THAT(input_error([&] { given(Type::INT8, array("|u1", "\0\xC8"s)); }),
              HasSubstr("holds the integer 200, and the input 'x' takes -128 to 127"));
}

TEST_F(UsersInputs, OtherArraysAreRealValues) {
  EXPECT_THAT(given(Type::UINT8, array(">f2", "\x3C\0\xC1\0"s)), ElementsAre(1, -2.5F));
  EXPECT_THAT(given(Type::FLOAT32, array("|u1", "\0\x64"s)), ElementsAre(0, 100));
}

TEST_F(UsersInputs, CalibrationTakesIntegersAlike) {
  array("|u1", "\0\xC8"s);
  const Samples samples =
      DataSet(DataFiles("--data", folder_.path()), load_model(model(Type::UINT8)).graph, {}).samples;
  EXPECT_THAT(samples.inputs(0)[0].values, ElementsAre(-5, 95));
}

TEST_F(UsersInputs, PixelsFillTheRangeOfAQuantisedInput) {
  const std::string image = folder_.write("a.pgm", "P5 2 1 255\n\0\xFF"s);
  const auto pixels = [&](Type input, const RecipeOptions& recipe) {
    Graph graph = load_model(model(input)).graph;
    graph.inputs[0].channels_last = true;
    return InputFiles(InputOptions{{image}, recipe}).tensors(graph)[0].values;
  };
  EXPECT_THAT(pixels(Type::UINT8, {}), near({-5, 122.5F}));
  EXPECT_THAT(pixels(Type::INT8, {}), near({-69, 58.5F}));
  EXPECT_THAT(pixels(Type::UINT8, {.scale = "1/255"}), near({0, 1}));
  EXPECT_THAT(pixels(Type::FLOAT32, {}), near({0, 255}));
}

}  // namespace
}  // namespace ridge
