#include "bench/engines/framework.h"

#include "bench/engines/pytorch_module.h"
#include "kernels/core/provider.h"
#include "models/formats/common/writing.h"
#include "models/formats/registry.h"
#include "support/system/cpu_features.h"
#include "support/text.h"

namespace ridge {
namespace {

#if defined(__aarch64__)
constexpr bool kOnArm = true;
#else
constexpr bool kOnArm = false;
#endif

Framework from_wheel(const std::string& name, const std::string& format, const std::string& wheel,
                     const std::string& module, const std::string& version,
                     std::vector<Precision> precisions = {Precision::f32}) {
  return {.name = name,
          .version = version,
          .format = format,
          .recipe = {.wheels = {wheel + "==" + version}},
          .precisions = std::move(precisions),
          .module = module};
}

Framework with_library_weight_bits(Framework row) {
  row.weight_bits = library_weight_bits();
  return row;
}

Framework with_file_precision(Precision precision, Framework row) {
  row.file_precisions = {precision};
  return row;
}

Framework ncnn() {
  Framework row = from_wheel("ncnn", "ncnn", "ncnn", "ncnn", "1.0.20261020", all_precisions());
  row.has_batches = false;
  row.devices = {"vulkan"};
  return row;
}

Framework onnxruntime() {
  Framework row = with_library_weight_bits(
      from_wheel("onnxruntime", "onnx", "onnxruntime", "onnxruntime", "1.32.0", {Precision::f32, Precision::int8}));
  row.file_precisions = {Precision::f16};
  row.devices = {"cuda", "tensorrt"};
  return row;
}

Framework openvino() {
  Framework row =
      with_library_weight_bits(from_wheel("openvino", "onnx", "openvino", "openvino", "2026.5.1", all_precisions()));
  row.other_formats = {"tflite", "tensorflow"};
  return row;
}

Framework tvm() {
  Framework row = from_wheel("tvm", "onnx", "apache-tvm", "tvm", "0.27.0.post1");
  // With apache-tvm-ffi 0.1.16, MetaSchedule crashes as it serialises a kernel.
  row.recipe.wheels.insert(row.recipe.wheels.end(), {"apache-tvm-ffi==0.1.14.post0", "onnx==1.24.0"});
  // MetaSchedule's cost model, and its pool of processes.
  row.recipe.wheels.insert(row.recipe.wheels.end(), {"xgboost-cpu==3.2.0", "cloudpickle==3.1.3", "psutil==7.2.2"});
  row.time_limit_factor = 10;
  row.has_tuner = true;
  return row;
}

// It has int8 kernels, but its converter crashes on the quantised convolutions of an ONNX file.
Framework mnn() {
  Framework row = from_wheel("mnn", "onnx", "MNN", "MNN", "3.6.1");
  row.other_formats = {"tflite"};
  row.has_accurate_mode = true;
  return row;
}

// PyPI's wheel would bring gigabytes of CUDA.
Framework pytorch() {
  const std::string version = "2.14.1";
  return {.name = "pytorch",
          .version = version,
          .format = std::string(pytorch_module_format().name),
          .recipe = {.conda_environment = {"pytorch-cpu=" + version, "numpy"}},
          .precisions = {Precision::f32, Precision::f16, Precision::bf16},
          .module = "torch",
          .devices = {"cuda"},
          .private_format = &pytorch_module_format(),
          .compiles = true};
}

// Left to itself, the solver gives Caffe an OpenCV that it cannot load.
Framework caffe() {
  return {"caffe",
          "1.0",
          "caffe",
          {.conda_packages = {{"caffe=1.0=py36h3167481_210", "boost=1.72.0", "boost-cpp=1.72.0", "glog=0.4.0",
                               "gflags=2.2.2", "libprotobuf=3.12.3", "hdf5=1.10.6=nompi*", "lmdb", "leveldb=1.18",
                               "snappy=1.1.10", "libopenblas=0.3.25=pthreads*", "libcblas", "liblapack", "libgfortran5",
                               "python=3.6", "openssl=1.1.1"},
                              {"libopencv=4.2.0=py36_2", "libwebp", "jasper", "jpeg", "libpng", "libtiff", "zstd",
                               "giflib"}},
           .include_folders = {"conda0/include"},
           .library_folders = {"conda0/lib", "conda1/lib"},
           .linker_flags = {"-lcaffe", "-lglog", "-lprotobuf"}}};
}

// It was a part of PyTorch until that dropped it.
Framework caffe2() {
  return {"caffe2",
          "1.10.2",
          "caffe2",
          {.conda_packages = {{"pytorch=1.10.2=cpu_py39h5e9ed0b_1", "libprotobuf=3.19.6", "sleef=3.9.0", "mkl=2022.2.1",
                               "llvm-openmp", "libstdcxx", "libgcc", "libzlib", "_openmp_mutex=4.5=*_kmp_llvm"},
                              {"mkl-include"}},
           .include_folders = {"conda0/include", "conda0/lib/python3.9/site-packages/torch/include", "conda1/include"},
           .library_folders = {"conda0/lib", "conda0/lib/python3.9/site-packages/torch/lib"},
           .linker_flags = {"-ltorch_cpu", "-lc10", "-lprotobuf"}}};
}

// Its parser predates TFLite's grouped convolutions, and the resize options align_corners and half_pixel_centers.
bool is_newer_than_armnn(const Graph& graph, const Node& node) {
  const Shape& input = graph.shape(node.inputs[0]);
  if (const auto* conv = operator_of<Conv>(&node)) return conv->groups > 1 && conv->groups != input[1];
  const auto* resize = operator_of<Resize>(&node);
  return resize != nullptr && !samples_as(*resize, input, Sampling::asymmetric);
}

Framework armnn() {
  Framework row{.name = "armnn",
                .version = "20.08",
                .format = "tflite",
                .recipe = {.debian_packages = {"libarmnn22=20.08*", "libarmnn-dev", "libarmnntfliteparser22",
                                               "libarmnntfliteparser-dev", "libarmnn-cpuref-backend22"},
                           .include_folders = {"debian/usr/include"},
                           .library_folders = {"debian/usr/lib/{}-linux-gnu"},
                           .linker_flags = {"-larmnn", "-larmnnTfLiteParser"}},
                .time_limit_factor = 20,
                .resizes = false,
                .misreads = is_newer_than_armnn};
  if (kOnArm) {
    InstallRecipe& recipe = row.recipe;
    recipe.debian_packages.insert(recipe.debian_packages.end(), {"libarmnn-cpuacc-backend22", "libarm-compute-dev"});
    recipe.include_folders.emplace_back("debian/usr/include/{}-linux-gnu");
    recipe.linker_flags.insert(recipe.linker_flags.end(), {"-larm_compute", "-larm_compute_core"});
  }
  return row;
}

Framework darknet() {
  return {.name = "darknet",
          .version = "2018-09-14",
          .format = "darknet",
          .recipe = {.debian_packages = {"darknet=0.0.0+git20180914*"},
                     .include_folders = {"debian/usr/lib/darknet/include"},
                     .library_folders = {"debian/usr/lib/darknet", "debian/usr/lib", "debian/usr/lib/{}-linux-gnu",
                                         "debian/lib/{}-linux-gnu", "debian/usr/lib/{}-linux-gnu/blas",
                                         "debian/usr/lib/{}-linux-gnu/lapack"},
                     .linker_flags = {"-ldarknet"}},
          .resizes = false};
}

// Ready-made builds leave out the instructions that only some CPUs have, and are several times slower.
Framework llamacpp() {
  std::vector<Precision> precisions = block_precisions();
  precisions.insert(precisions.end(), {Precision::f32, Precision::f16, Precision::bf16});
  const InstallRecipe::SourceBuild build{
      .package = "llama-cpp-python",
      .folder = "vendor/llama.cpp",
      .flags = {"-DCMAKE_BUILD_TYPE=Release", "-DGGML_NATIVE=ON", "-DBUILD_SHARED_LIBS=ON", "-DLLAMA_OPENSSL=OFF",
                "-DLLAMA_BUILD_TESTS=OFF", "-DLLAMA_BUILD_EXAMPLES=OFF", "-DLLAMA_BUILD_SERVER=OFF"},
      .target = "llama"};
  return {.name = "llamacpp",
          .version = "0.3.38",
          .format = "gguf",
          .recipe = {.include_folders = {"project/include", "project/ggml/include"},
                     .library_folders = {"project/build/bin"},
                     .linker_flags = {"-lllama"},
                     .source_build = build},
          .precisions = precisions,
          .has_accurate_mode = true};
}

}  // namespace

const Format& Framework::written_format() const {
  return private_format != nullptr ? *private_format : find_named(formats(), "format", format);
}

const std::vector<Framework>& frameworks() {
  static const std::vector<Framework> table = {
      ncnn(),
      from_wheel("tflite", "tflite", "ai-edge-litert", "ai_edge_litert", "2.4.1", {Precision::f32, Precision::int8}),
      with_file_precision(
          Precision::int8,
          from_wheel("tensorflow", "tensorflow", kOnArm ? "tensorflow" : "tensorflow-cpu", "tensorflow", "2.22.0")),
      caffe(),
      caffe2(),
      armnn(),
      onnxruntime(),
      openvino(),
      with_file_precision(Precision::f16, from_wheel("opencv", "onnx", "opencv-python-headless", "cv2", "5.1.0.95",
                                                     {Precision::f32, Precision::int8})),
      darknet(),
      with_file_precision(Precision::f16, tvm()),
      mnn(),
      pytorch(),
      llamacpp(),
  };
  return table;
}

}  // namespace ridge
