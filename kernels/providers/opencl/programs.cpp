#include "kernels/providers/opencl/programs.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "kernels/providers/opencl/sources.h"
#include "support/cli/console.h"
#include "support/error.h"
#include "support/system/cpu_features.h"
#include "support/text.h"

namespace ridge::opencl {
namespace {

// Empty for a type that no kernel takes.
std::string_view name_in_opencl(DataType type) {
  switch (type) {
    case DataType::f32: return "float";
    case DataType::i8: return "char";
    case DataType::u8:
    case DataType::boolean: return "uchar";
    case DataType::i16: return "short";
    case DataType::u16: return "ushort";
    case DataType::i32: return "int";
    case DataType::u32: return "uint";
    case DataType::i64: return "long";
    case DataType::u64: return "ulong";
    default: return {};
  }
}

// Its kernels run on the host's CPU, and may have assembly.
bool is_pocl_cpu(const cl::Device& device) {
  const cl::Platform platform(checked_info<CL_DEVICE_PLATFORM>(device));
  return (checked_info<CL_DEVICE_TYPE>(device) & CL_DEVICE_TYPE_CPU) != 0 &&
         checked_info<CL_PLATFORM_NAME>(platform) == "Portable Computing Language";
}

}  // namespace

Features Features::of(const cl::Device& device) {
  const std::string extensions = checked_info<CL_DEVICE_EXTENSIONS>(device);
  const auto has = [&](std::string_view name) { return std::ranges::count(split(extensions, ' '), name) > 0; };
  return {
      .long_integers = checked_info<CL_DEVICE_PROFILE>(device).starts_with("FULL_PROFILE") || has("cles_khr_int64"),
      .correct_rounding = (checked_info<CL_DEVICE_SINGLE_FP_CONFIG>(device) & CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT) != 0,
      .halves = has("cl_khr_fp16"),
      .dot_products = has("cl_khr_integer_dot_product"),
      .opencl_3 = has("cl_khr_integer_dot_product") && checked_info<CL_DEVICE_VERSION>(device) >= "OpenCL 3",
      .vnni = !is_pocl_cpu(device) ? 0
              : has_avx512_vnni()  ? 1
              : has_avx_vnni()     ? 2
                                   : 0};
}

std::string program_source(const std::string& name) {
  std::string source = "typedef int Int;\n";
  const std::vector<std::string> files = {"arguments.h", "vectors.cl",    "tensors.cl",  "activations.cl",
                                          "tasks.cl",    "folds.cl",      "elements.cl", "heads.cl",
                                          "panels.cl",   "transforms.cl", name + ".cl"};
  for (const std::string& file : files) {
    source += fmt::format("#line 1 \"{}\"\n{}", file, embedded_files().at(file));
  }
  return source;
}

// Without -w, PoCL prints a count of remarks about vectors wider than the CPU's.
std::string build_options(const ProgramSpec& spec, const Features& features) {
  const bool needs_opencl_3 = spec.defines.contains("DOT_PRODUCTS") && features.opencl_3;
  std::string options = fmt::format("-cl-std=CL{} -cl-denorms-are-zero -w -DGROUP={} -DWIDTH={}",
                                    needs_opencl_3 ? "3.0" : "1.2", spec.group, spec.width);
  for (const auto& [name, value] : spec.defines) options += fmt::format(" -D{}={}", name, value);
  for (const auto& [name, type] : spec.types) {
    options += fmt::format(" -D{0}={1} -D{0}_{2}", name, name_in_opencl(type), type_name(type));
  }
  // These come last, so that a compiled model can drop them on a device that lacks the feature.
  if (spec.exact && features.correct_rounding) options += " -cl-fp32-correctly-rounded-divide-sqrt -DROUNDS_CORRECTLY";
  return options;
}

std::string Program::source() const { return program_source(key.program); }

std::string Program::binary() const {
  cl::Program::Binaries binaries;  // one for each device
  check(handle.getInfo(CL_PROGRAM_BINARIES, &binaries), "reading a binary");
  return binaries.empty() ? std::string() : std::string(binaries[0].begin(), binaries[0].end());
}

cl::Kernel Program::make_kernel() const {
  cl_int status = CL_SUCCESS;
  cl::Kernel kernel(handle, key.program.c_str(), &status);
  check(status, "making a kernel");
  return kernel;
}

Programs::Programs(const cl::Context& context, const cl::Device& device, DeviceInfo info, Path cache_path,
                   const Features& features)
    : context_(context),
      device_(device),
      info_(std::move(info)),
      cache_path_(std::move(cache_path)),
      features_(features) {}

bool Programs::has(DataType type) const {
  return !name_in_opencl(type).empty() && (features_.long_integers || stored_size(type) < 8);
}

Program& Programs::get(const ProgramSpec& spec) {
  for (const auto& [name, type] : spec.types) {
    if (!has(type)) fail<Unsupported>("there are no kernels for {} on {}", type_name(type), info_.name);
  }
  const std::string options = build_options(spec, features_);
  const std::string id = spec.name + " " + options;
  if (!programs_.contains(id)) {
    const std::string source = program_source(spec.name);
    Program made{{fmt::format("{} ({})", info_.platform, info_.platform_version), info_.name, info_.driver, spec.name,
                  hash_source(source), options},
                 spec.group};
    if (spec.cached && load(made)) {
      ++counts_.cached;
    } else {
      build(made, source);
      made.awaits_storing = spec.cached;
      ++counts_.built;
    }
    programs_.emplace(id, std::move(made));
  }
  Program& program = programs_.at(id);
  const cl::Kernel kernel = program.make_kernel();
  std::size_t most_items = 0;
  cl_ulong local_bytes = 0;
  check(kernel.getWorkGroupInfo(device_, CL_KERNEL_WORK_GROUP_SIZE, &most_items), kReadingProperty);
  check(kernel.getWorkGroupInfo(device_, CL_KERNEL_LOCAL_MEM_SIZE, &local_bytes), kReadingProperty);
  if (std::cmp_less(most_items, spec.group) || std::cmp_greater(local_bytes, info_.local_bytes)) {
    store(program);  // so that the next start finds this out without a compiler
    throw GroupTooLarge();
  }
  return program;
}

void Programs::store(Program& program) {
  if (!std::exchange(program.awaits_storing, false)) return;
  try {
    std::string binary = program.binary();
    if (binary.empty()) fail<std::runtime_error>("the driver gives no binary");
    if (cache().store(program.key, std::move(binary))) ++counts_.stored;
  } catch (const std::runtime_error& error) {
    warn(fmt::format("the program '{}' is not cached: {}", program.key.program, error.what()));
  }
}

std::vector<ProgramKey> Programs::keys() const {
  std::vector<ProgramKey> all;
  for (const auto& [id, program] : programs_) all.push_back(program.key);
  return all;
}

ProgramCache& Programs::cache() {
  if (!cache_) cache_.emplace(cache_path_);
  return *cache_;
}

bool Programs::load(Program& program) {
  const std::optional<std::string> binary = cache().find(program.key);
  if (!binary) return false;
  try {
    cl::Program::Binaries binaries;
    binaries.emplace_back(binary->begin(), binary->end());
    cl_int status = CL_SUCCESS;
    program.handle = cl::Program(context_, std::vector<cl::Device>{device_}, binaries, nullptr, &status);
    check(status, "loading");
    check(program.handle.build(device_, program.key.options.c_str()), "linking");
    program.make_kernel();
    return true;
  } catch (const std::runtime_error& error) {
    warn(fmt::format("the cached program '{}' was rejected, and will be built again ({})", program.key.program,
                     error.what()));
    return false;
  }
}

void Programs::build(Program& program, const std::string& source) const {
  const Subtask compiling(fmt::format("compiling {} for {}", program.key.program, info_.name));
  cl_int status = CL_SUCCESS;
  program.handle = cl::Program(context_, source, /*build=*/false, &status);
  check(status, "reading a source");
  status = program.handle.build(device_, program.key.options.c_str());
  if (status == CL_BUILD_PROGRAM_FAILURE || status == CL_INVALID_BUILD_OPTIONS) {
    std::string log;
    check(program.handle.getBuildInfo(device_, CL_PROGRAM_BUILD_LOG, &log), kReadingProperty);
    fail<std::runtime_error>("{}.cl does not build for {} with '{}': {}", program.key.program, info_.name,
                             program.key.options, fmt::join(split(trim(log), '\n'), " | "));
  }
  check(status, "building a program");
}

}  // namespace ridge::opencl
