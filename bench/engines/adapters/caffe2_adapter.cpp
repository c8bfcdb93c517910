#include <caffe2/core/init.h>
#include <caffe2/core/net.h>
#include <caffe2/core/tensor.h>
#include <caffe2/core/workspace.h>
#include <caffe2/utils/proto_utils.h>

#include <algorithm>
#include <stdexcept>

#include "native.h"

namespace ridge::native {
namespace {

caffe2::NetDef read_net(const std::string& path) {
  caffe2::NetDef net;
  if (!caffe2::ReadProtoFromFile(path, &net)) throw std::runtime_error("it is not a net");
  return net;
}

class Caffe2Network : public Network {
 public:
  explicit Caffe2Network(const Job& job) : inputs_(job.inputs), outputs_(job.outputs) {
    if (!job.weights.empty() && !workspace_.RunNetOnce(read_net(job.weights))) {
      throw std::runtime_error("its init_net failed");
    }
    for (const Input& input : job.inputs) workspace_.CreateBlob(input.name);
    net_ = caffe2::CreateNet(read_net(job.model), &workspace_);
    if (net_ == nullptr) throw std::runtime_error("its predict_net cannot be made");
  }

  const char* settings() const override {
    return "a slow build: without AVX2, but for MKL's products, which alone use the threads";
  }
  void read_inputs() override {
    for (const Input& input : inputs_) {
      caffe2::Tensor* fed = caffe2::BlobGetMutableTensor(workspace_.GetBlob(input.name), caffe2::CPU);
      fed->Resize(input.shape());
      std::copy_n(input.values, fed->numel(), fed->mutable_data<float>());
    }
  }
  void run() override {
    if (!net_->Run()) throw std::runtime_error("an operator failed");
  }
  Values output(std::size_t index) override {
    if (!workspace_.HasBlob(outputs_[index])) throw std::runtime_error("no blob is named '" + outputs_[index] + "'");
    const auto& made = workspace_.GetBlob(outputs_[index])->Get<caffe2::Tensor>();
    return {made.data<float>(), made.numel()};
  }

 private:
  caffe2::Workspace workspace_;
  std::unique_ptr<caffe2::NetBase> net_;
  std::vector<Input> inputs_;
  std::vector<std::string> outputs_;
};

}  // namespace

std::unique_ptr<Network> load(const Job& job) {
  FLAGS_caffe2_log_level = c10::GLOG_FATAL;  // it would say three times over that it lacks AVX2
  caffe2::GlobalInit();
  return std::make_unique<Caffe2Network>(job);
}

}  // namespace ridge::native
