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
  const std::vector<std::string> files = {"arguments.h", "vectors.cl", "tasks.cl", "folds.cl", name + ".cl"};
  for (const std::string& file : files) {
    source += fmt::format("#line 1 \"{}\"\n{}", file, embedded_files().at(file));
  }
  return source;
}

// Without -w, PoCL prints a count of remarks about vectors wider than the CPU's.
std::string build_options(const ProgramSpec& spec) {
  std::string options =
      fmt::format("-cl-std=CL1.2 -cl-denorms-are-zero -cl-mad-enable -w -DGROUP={} -DWIDTH={}", spec.group, spec.width);
  for (const auto& [name, value] : spec.defines) options += fmt::format(" -D{}={}", name, value);
  return options;
}

}  // namespace

std::string Program::source() const { return assemble_source(key.program); }

std::string Program::binary() const {
  std::string bytes(query<std::size_t>(clGetProgramInfo, handle.get(), CL_PROGRAM_BINARY_SIZES), '\0');
  char* start = bytes.data();
  check(clGetProgramInfo(handle.get(), CL_PROGRAM_BINARIES, sizeof(start), &start, nullptr), "reading a binary");
  return bytes;
}

KernelHandle Program::make_kernel() const {
  return KernelHandle(create("making a kernel", clCreateKernel, handle.get(), key.program.c_str()));
}

Programs::Programs(cl_context context, cl_device_id device, DeviceInfo info, Path cache_path)
    : context_(context), device_(device), info_(std::move(info)), cache_path_(std::move(cache_path)) {}

Program& Programs::get(const ProgramSpec& spec) {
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
  const KernelHandle kernel = program.make_kernel();
  const Index most = query<std::size_t>(clGetKernelWorkGroupInfo, kernel.get(), device_, CL_KERNEL_WORK_GROUP_SIZE);
  const Index local = query<cl_ulong>(clGetKernelWorkGroupInfo, kernel.get(), device_, CL_KERNEL_LOCAL_MEM_SIZE);
  if (most < spec.group || local > info_.local_bytes) {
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
    const std::size_t size = binary->size();
    const auto* bytes = reinterpret_cast<const unsigned char*>(binary->data());
    program.handle.reset(create("loading", clCreateProgramWithBinary, context_, 1U, &device_, &size, &bytes, nullptr));
    check(clBuildProgram(program.handle.get(), 1, &device_, program.key.options.c_str(), nullptr, nullptr), "linking");
    program.make_kernel();
    return true;
  } catch (const std::runtime_error& error) {
    warn(fmt::format("the cached program '{}' was rejected, and will be built again ({})", program.key.program,
                     error.what()));
    return false;
  }
}

void Programs::build(Program& program, const std::string& source) const {
  show_progress(fmt::format("compiling {} for {}", program.key.program, info_.name));
  const char* text = source.c_str();
  program.handle.reset(create("reading a source", clCreateProgramWithSource, context_, 1U, &text, nullptr));
  const cl_int status =
      clBuildProgram(program.handle.get(), 1, &device_, program.key.options.c_str(), nullptr, nullptr);
  if (status == CL_BUILD_PROGRAM_FAILURE || status == CL_INVALID_BUILD_OPTIONS) {
    const auto log = query<std::string>(clGetProgramBuildInfo, program.handle.get(), device_, CL_PROGRAM_BUILD_LOG);
    fail<std::runtime_error>("{}.cl does not build for {} with '{}': {}", program.key.program, info_.name,
                             program.key.options, fmt::join(split(trim(log), '\n'), " | "));
  }
  check(status, "building a program");
}

}  // namespace ridge::opencl
