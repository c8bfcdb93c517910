#include "kernels/runtime/device.h"

#include "test/helpers/fixtures.h"

namespace ridge {
namespace {

const std::vector<DeviceInfo> kDevices = {
    {0, "pthread-haswell", "cpu", "Portable Computing Language", "OpenCL 3.0 PoCL 3.1"},
    {1, "GeForce RTX 4090", "gpu", "NVIDIA CUDA"},
    {2, "GeForce RTX 4090 D", "gpu", "NVIDIA CUDA"},
    {3, "Arc A770", "gpu", "Intel Graphics"},
};

TEST(Devices, AreChosenByIndexNameTypeOrPlatform) {
  for (const auto& [choice, index] : std::map<std::string, Index>{
           {"", 1}, {"0", 0}, {" 2 ", 2}, {"CPU", 0}, {"pocl", 0}, {"geforce rtx 4090", 1}, {"770", 3}, {"intel", 3}}) {
    EXPECT_EQ(choose_device(kDevices, choice).index, index) << choice;
  }
  EXPECT_EQ(choose_device({kDevices[0]}, "").index, 0);
}

TEST(Devices, AChoiceOfNoneOrSeveralListsThem) {
  for (const char* choice : {"4", "-1", "mali", " "}) {
    EXPECT_THAT(input_error([&] { choose_device(kDevices, choice); }), HasSubstr("the devices are 0 (pthread"))
        << choice;
  }
  EXPECT_THAT(input_error([] { choose_device(kDevices, "4090"); }), HasSubstr("could be any of 1 (GeForce"));
}

}  // namespace
}  // namespace ridge
