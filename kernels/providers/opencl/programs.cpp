#include "kernels/providers/opencl/programs.h"

#include <fmt/format.h>

#include <utility>

#include "kernels/providers/opencl/sources.h"
#include "support/cli/console.h"
#include "support/error.h"
#include "support/text.h"

namespace ridge::opencl {
namespace {

std::string assemble_source(const std::string& name) {
  std::string source = "typedef int Int;\n";
  const std::vector<std::string> files = {"arguments.h", "vectors.cl", "tasks.cl",  "folds.cl",
                                          "elements.cl", "heads.cl",   name + ".cl"};
  for (const std::string& file : files) {
    source += fmt::format("#line 1 \"{}\"\n{}", file, embedded_files().at(file));
  }
  return source;
}

// Empty for a type that no kernel takes.
std::string_view name_in_opencl(DataType type) {
  switch (type) {
    case DataType::f32: return "float";
    case DataType::f16: return "half";
    case DataType::i8: return "char";
    case DataType::u8:
    case DataType::boolean: return "uchar";
    case DataType::i16: return "short";
    case DataType::u16:
    case DataType::bf16: return "ushort";
    case DataType::i32: return "int";
    case DataType::u32: return "uint";
    case DataType::i64: return "long";
    case DataType::u64: return "ulong";
    default: return {};
  }
}

bool has_long_integers(const cl::Device& device) {
  return checked_info<CL_DEVICE_PROFILE>(device).starts_with("FULL_PROFILE") ||
         checked_info<CL_DEVICE_EXTENSIONS>(device).find("cles_khr_int64") != std::string::npos;
}

// Without -w, PoCL prints a count of remarks about vectors wider than the CPU's.
std::string build_options(const ProgramSpec& spec) {
  std::string options =
      fmt::format("-cl-std=CL1.2 -cl-denorms-are-zero -cl-mad-enable -w -DGROUP={} -DWIDTH={}", spec.group, spec.width);
  for (const auto& [name, value] : spec.defines) options += fmt::format(" -D{}={}", name, value);
  for (const auto& [name, type] : spec.types) {
    options += fmt::format(" -D{0}={1} -D{0}_{2}", name, name_in_opencl(type), type_name(type));
  }
  return options;
}

}  // namespace

std::string Program::source() const { return assemble_source(key.program); }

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

Programs::Programs(const cl::Context& context, const cl::Device& device, DeviceInfo info, Path cache_path)
    : context_(context),
      device_(device),
      info_(std::move(info)),
      cache_path_(std::move(cache_path)),
      has_long_(has_long_integers(device)) {}

bool Programs::has(DataType type) const {
  return !name_in_opencl(type).empty() && (has_long_ || stored_size(type) < 8);
}

Program& Programs::get(const ProgramSpec& spec) {
  for (const auto& [name, type] : spec.types) {
    if (!has(type)) fail<Unsupported>("there are no kernels for {} on {}", type_name(type), info_.name);
  }
  const std::string options = build_options(spec);
  const std::string id = spec.name + " " + options;
  if (!programs_.contains(id)) {
    const std::string source = assemble_source(spec.name);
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
