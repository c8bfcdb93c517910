#include "support/io/files.h"

#include <cmath>
#include <map>

#include "support/io/npy.h"
#include "support/numeric/elements.h"
#include "test/helpers/fixtures.h"

namespace ridge {
namespace {

std::string npy_file(const std::string& header, std::string_view data) {
  return std::string("\x93NUMPY\x01\x00", 8) + static_cast<char>(header.size()) + '\0' + header + std::string(data);
}

TEST(Files, AreReplacedWholeThroughLinks) {
  const TemporaryFolder folder;
  const Path file = folder.write("a", "old");
  std::filesystem::create_symlink(file, folder.path("link"));
  write_file(folder.path("link"), "new");
  EXPECT_EQ(read_file(file), "new");
  EXPECT_EQ(std::distance(std::filesystem::directory_iterator(folder.path()), {}), 2);
}

TEST(Files, NameTheCauseOfAFailure) {
  const TemporaryFolder folder;
  EXPECT_THAT(input_error([&] { read_file(folder.path("none")); }), HasSubstr("No such file"));
  EXPECT_THAT(input_error([&] { read_file(folder.path()); }), HasSubstr("Is a directory"));
  EXPECT_THAT(input_error([&] { read_file(folder.write("big", "12345"), 4); }), HasSubstr("limit"));
  EXPECT_THAT(input_error([&] { write_file(folder.path("none/a"), "x"); }), HasSubstr("No such file"));
  EXPECT_THAT(input_error([&] { write_file("/dev/full", "x"); }), HasSubstr("No space"));
}

TEST(Files, TextLosesItsByteOrderMark) {
  const TemporaryFolder folder;
  EXPECT_EQ(read_text(folder.write("a", "\xEF\xBB\xBFtext")), "text");
  EXPECT_THAT(input_error([&] { read_text(folder.write("b", "\xFF\xFEt")); }), HasSubstr("UTF-16"));
}

TEST(Files, TextMayEndItsLinesWithCarriageReturnsAlone) {
  const TemporaryFolder folder;
  EXPECT_EQ(read_text(folder.write("a", "one\rtwo\r")), "one\ntwo\n");
}

TEST(Npy, RoundTripsEveryRank) {
  const MemoryFile file;
  for (const Shape& shape : {Shape{}, Shape{5}, Shape{1, 3, 4, 2}}) {
    const Tensor tensor = seeded_tensor(shape, 1);
    write_npy(file.path(), tensor);
    EXPECT_EQ(read_npy(file.path()).shape, shape);
    EXPECT_EQ(read_npy(file.path()).values, tensor.values);
  }
}

TEST(Npy, RoundTripsEveryType) {
  const MemoryFile file;
  const std::vector<std::int64_t> integers = {0, 1, -1, 16'777'217, INT64_MAX - 1, INT64_MIN + 1};
  const std::map<DataType, std::string> descriptions = {
      {DataType::f32, "<f4"}, {DataType::f16, "<f2"}, {DataType::f64, "<f8"}, {DataType::i8, "|i1"},
      {DataType::u8, "|u1"},  {DataType::i16, "<i2"}, {DataType::u16, "<u2"}, {DataType::i32, "<i4"},
      {DataType::u32, "<u4"}, {DataType::i64, "<i8"}, {DataType::u64, "<u8"}, {DataType::boolean, "|b1"}};
  for (const auto& [type, description] : descriptions) {
    SCOPED_TRACE(description);
    const Tensor tensor =
        is_integral(type) ? Tensor::of_integers({2, 3}, type, integers) : seeded_tensor({2, 3}, 1).as(type);
    write_npy(file.path(), tensor);
    EXPECT_THAT(read_file(file.path()), HasSubstr("'descr': '" + description + "'"));
    const Tensor read = read_npy(file.path());
    EXPECT_EQ(read.type, type);
    EXPECT_EQ(read.shape, tensor.shape);
    EXPECT_EQ(read.values, tensor.values);
    EXPECT_EQ(read.integers, tensor.integers);
  }
  write_npy(file.path(), Tensor{{1}, {259}}.as(DataType::bf16));
  EXPECT_EQ(read_npy(file.path()).type, DataType::f32);
  EXPECT_THAT(read_npy(file.path()).values, ElementsAre(260));
}

TEST(Npy, ReadsOtherTypesAndFortranOrder) {
  const TemporaryFolder folder;
  const std::string header = "{'descr': '|u1', 'fortran_order': True, 'shape': (2, 3), }\n";
  const Tensor read = read_npy(folder.write("a.npy", npy_file(header, "\1\4\2\5\3\6")));
  EXPECT_THAT(read.values, ElementsAre(1, 2, 3, 4, 5, 6));
  EXPECT_THAT(read.integers, ElementsAre(1, 2, 3, 4, 5, 6));
}

TEST(Npy, RefusesDamage) {
  const TemporaryFolder folder;
  const auto error = [&](const std::string& bytes) { return input_error([&] { read_npy(folder.write("a", bytes)); }); };
  const auto header = [](const std::string& type, const std::string& shape) {
    return "{'descr': '" + type + "', 'fortran_order': False, 'shape': (" + shape + "), }\n";
  };
  EXPECT_THAT(error("just some text"), HasSubstr("not a NumPy"));
  EXPECT_THAT(error(npy_file(header("<f4", "2,"), "1234")), HasSubstr("needs 8 bytes"));
  EXPECT_THAT(error(npy_file(header("<c8", "1,"), "12345678")), HasSubstr("'<c8'"));
  EXPECT_THAT(error(npy_file(header("<f4", "99999999, 99999999"), "")), HasSubstr("limit"));
}

TEST(Half, DecodesEveryKindOfValue) {
  EXPECT_EQ(static_cast<float>(Half{0x3c00}), 1);
  EXPECT_EQ(static_cast<float>(Half{0xc100}), -2.5F);
  EXPECT_EQ(static_cast<float>(Half{0x0001}), 0x1p-24F);
  EXPECT_EQ(static_cast<float>(Half{0x7c00}), HUGE_VALF);
  EXPECT_TRUE(std::isnan(static_cast<float>(Half{0x7e00})));
}

TEST(Tensors, SeededValuesDependOnlyOnTheirPosition) {
  const Tensor whole = seeded_tensor({1000}, 7);
  std::vector<float> part(3);
  fill_seeded(7, 500, part);
  EXPECT_THAT(part, ElementsAre(whole.values[500], whole.values[501], whole.values[502]));
  EXPECT_THAT(whole.values, testing::Each(testing::AllOf(testing::Gt(-1), testing::Lt(1), testing::Ne(0))));
}

TEST(Tensors, ErrorIsTheWorstOverTheLargestAndNeverHidesNaN) {
  using Values = std::vector<float>;
  EXPECT_DOUBLE_EQ(relative_error(Values{1.5, -4}, Values{1, -4}), 0.125);
  EXPECT_EQ(relative_error(Values{0}, Values{0}), 0);
  EXPECT_EQ(relative_error(Values{NAN, 1}, Values{1, 1}), HUGE_VAL);
  EXPECT_EQ(relative_error(Values{1}, Values{1, 1}), HUGE_VAL);
}

}  // namespace
}  // namespace ridge
