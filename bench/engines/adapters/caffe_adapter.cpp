#define CPU_ONLY

#include <algorithm>
#include <caffe/caffe.hpp>
#include <csetjmp>
#include <stdexcept>

#include "native.h"

namespace ridge::native {
namespace {

// Caffe logs a fatal message for a file that it cannot run. This turns that into an exception. The half-built net that
// it leaves does no harm, since a worker is stopped once it has refused a model.
class FatalMessages : public google::LogSink {
 public:
  FatalMessages() {
    FLAGS_minloglevel = google::GLOG_ERROR;
    FLAGS_logtostderr = true;
    google::InitGoogleLogging("caffe");
    google::AddLogSink(this);
  }
  ~FatalMessages() override { google::RemoveLogSink(this); }

  template <class Action>
  void as_exceptions(Action action) {
    if (setjmp(escape_) != 0) throw std::runtime_error(message_);
    action();
  }

  void send(google::LogSeverity severity, const char* /*path*/, const char* /*file*/, int /*line*/,
            const std::tm* /*time*/, const char* text, std::size_t length) override {
    if (severity != google::GLOG_FATAL) return;
    message_.assign(text, length);
    std::longjmp(escape_, 1);
  }

 private:
  std::jmp_buf escape_{};
  std::string message_;
};

class CaffeNetwork : public Network {
 public:
  explicit CaffeNetwork(const Job& job) : inputs_(job.inputs), outputs_(job.outputs) {
    static auto* const messages = new FatalMessages;
    messages->as_exceptions([&] {
      net_ = std::make_unique<caffe::Net<float>>(job.model, caffe::TEST);
      if (!job.weights.empty()) net_->CopyTrainedLayersFrom(job.weights);
      for (const Input& input : job.inputs) {
        blob(input.name).Reshape(std::vector<int>(input.sizes, input.sizes + input.rank));
      }
      net_->Reshape();
    });
    google::RemoveLogSink(messages);
  }

  const char* settings() const override { return "OpenBLAS, whose products alone use the threads"; }
  void read_inputs() override {
    for (const Input& input : inputs_) {
      caffe::Blob<float>& fed = blob(input.name);
      std::copy_n(input.values, fed.count(), fed.mutable_cpu_data());
    }
  }
  void run() override { net_->Forward(); }
  Values output(std::size_t index) override {
    const caffe::Blob<float>& made = blob(outputs_[index]);
    return {made.cpu_data(), made.count()};
  }

 private:
  caffe::Blob<float>& blob(const std::string& name) const {
    if (!net_->has_blob(name)) throw std::runtime_error("no blob is named '" + name + "'");
    return *net_->blob_by_name(name);
  }

  std::unique_ptr<caffe::Net<float>> net_;
  std::vector<Input> inputs_;
  std::vector<std::string> outputs_;
};

}  // namespace

std::unique_ptr<Network> load(const Job& job) { return std::make_unique<CaffeNetwork>(job); }

}  // namespace ridge::native
