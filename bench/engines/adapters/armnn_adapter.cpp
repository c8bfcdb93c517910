#include <dlfcn.h>

#include <armnn/ArmNN.hpp>
#include <armnnTfLiteParser/ITfLiteParser.hpp>
#include <filesystem>
#include <stdexcept>

#if defined(__aarch64__)
#include <arm_compute/runtime/Scheduler.h>
#endif

#include "native.h"

namespace ridge::native {
namespace {

// Debian builds the backends as plug-ins, in a folder beside the library.
armnn::IRuntimePtr start_runtime() {
  Dl_info library{};
  dladdr(reinterpret_cast<void*>(&armnn::IRuntime::CreateRaw), &library);
  armnn::IRuntime::CreationOptions options;
  options.m_DynamicBackendsPath = std::filesystem::path(library.dli_fname).replace_filename("armnn22");
  return armnn::IRuntime::Create(options);
}

// This Arm NN has no option for threads, so they are set in the Compute Library, which its NEON backend uses.
void use_threads([[maybe_unused]] int count) {
#if defined(__aarch64__)
  arm_compute::Scheduler::get().set_num_threads(count);
#endif
}

void require_f32(const std::string& name, const armnn::TensorInfo& info) {
  if (info.GetDataType() != armnn::DataType::Float32) throw std::runtime_error("its port '" + name + "' is not f32");
}

class ArmnnNetwork : public Network {
 public:
  explicit ArmnnNetwork(const Job& job) : runtime_(start_runtime()) {
    use_threads(job.threads);
    const auto parser = armnnTfLiteParser::ITfLiteParser::Create();
    const armnn::INetworkPtr parsed = parser->CreateNetworkFromBinaryFile(job.model.c_str());
    std::string reason;
    if (runtime_->LoadNetwork(id_, optimize(*parsed), reason) != armnn::Status::Success)
      throw std::runtime_error(reason);
    for (const Input& input : job.inputs) {
      const auto [binding, info] = parser->GetNetworkInputBindingInfo(0, input.name);
      require_f32(input.name, info);
      if (info.GetShape()[0] != input.sizes[0]) throw std::runtime_error("its batch is fixed");
      inputs_.emplace_back(binding, armnn::ConstTensor(info, input.values));
    }
    for (const std::string& name : job.outputs) {
      const auto [binding, info] = parser->GetNetworkOutputBindingInfo(0, name);
      require_f32(name, info);
      outputs_.emplace_back(binding, armnn::Tensor(info, results_.emplace_back(info.GetNumElements()).data()));
    }
  }

  const char* settings() const override {
    return has_neon() ? "the NEON backend, and the reference one for what that lacks"
                      : "a slow build: the reference backend; one thread";
  }
  void run() override {
    if (runtime_->EnqueueWorkload(id_, inputs_, outputs_) != armnn::Status::Success) {
      throw std::runtime_error("a layer failed");
    }
  }
  Values output(std::size_t index) override {
    return {results_[index].data(), static_cast<std::int64_t>(results_[index].size())};
  }

 private:
  bool has_neon() const { return runtime_->GetDeviceSpec().GetSupportedBackends().count(armnn::Compute::CpuAcc) > 0; }

  armnn::IOptimizedNetworkPtr optimize(const armnn::INetwork& network) const {
    std::vector<std::string> reasons;
    std::vector<armnn::BackendId> backends = {armnn::Compute::CpuRef};
    if (has_neon()) backends.insert(backends.begin(), armnn::Compute::CpuAcc);
    armnn::IOptimizedNetworkPtr optimized = armnn::Optimize(network, backends, runtime_->GetDeviceSpec(), {}, reasons);
    if (optimized == nullptr) throw std::runtime_error(reasons.empty() ? "the backend lacks a layer" : reasons[0]);
    return optimized;
  }

  armnn::IRuntimePtr runtime_;
  armnn::NetworkId id_ = 0;
  armnn::InputTensors inputs_;
  armnn::OutputTensors outputs_;
  std::vector<std::vector<float>> results_;
};

}  // namespace

std::unique_ptr<Network> load(const Job& job) { return std::make_unique<ArmnnNetwork>(job); }

}  // namespace ridge::native
