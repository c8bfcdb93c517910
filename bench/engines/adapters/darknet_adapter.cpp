#include <darknet.h>
#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <regex>
#include <stdexcept>

#include "native.h"

namespace ridge::native {
namespace {

// This is the original Darknet. It silently ignores the layers and options that later versions added, and would compute
// something else.
void refuse_what_it_misreads(const std::string& path) {
  const std::regex section(R"(\[(.*)\])");
  const std::regex known_section(
      "net|network|conv|convolutional|deconv|deconvolutional|conn|connected|max|maxpool|avg|avgpool|soft|softmax|route|"
      "shortcut|upsample|reorg|activation|logistic|l2norm|batchnorm|lrn|normalization|dropout|crop|cost");
  const std::regex known_activation(
      "activation=(linear|relu|leaky|logistic|loggy|tanh|elu|selu|relie|ramp|plse|hardtan|lhtan|stair)");
  const std::regex later_option(
      "(stride_[xy]|group_id|share_index)=.*|dilation=(?!1$).*|(maxpool_depth|antialiasing|spatial)=[1-9]|from=.*,.*");
  const std::regex plain_line(R"([-+\[\]a-z0-9_=.,/ \t]*|[ \t]*[#;].*)");
  std::ifstream file(path);
  for (std::string line; std::getline(file, line);) {
    if (!std::regex_match(line, plain_line)) throw std::runtime_error("it needs lower case, ASCII and Unix line ends");
    line.erase(std::remove_if(line.begin(), line.end(), [](unsigned char c) { return std::isspace(c); }), line.end());
    std::smatch name;
    if ((std::regex_match(line, name, section) && !std::regex_match(name.str(1), known_section)) ||
        (line.rfind("activation=", 0) == 0 && !std::regex_match(line, known_activation)) ||
        std::regex_match(line, later_option)) {
      throw std::runtime_error("this Darknet does not implement '" + line + "'");
    }
  }
}

bool misreads_input(const layer& one) {
  return one.type == CONVOLUTIONAL && one.size == 1 && (one.stride != 1 || one.pad != 0);
}

// It prints every layer as it loads.
network* load_quietly(std::string structure, std::string weights) {
  const int usual = dup(STDERR_FILENO);
  const int nowhere = open("/dev/null", O_WRONLY);
  dup2(nowhere, STDERR_FILENO);
  network* net = load_network(structure.data(), weights.data(), 0);
  dup2(usual, STDERR_FILENO);
  close(nowhere);
  close(usual);
  return net;
}

class DarknetNetwork : public Network {
 public:
  explicit DarknetNetwork(const Job& job) : input_(const_cast<float*>(job.inputs.at(0).values)) {
    refuse_what_it_misreads(job.model);
    net_ = load_quietly(job.model, job.weights);
    if (std::any_of(net_->layers, net_->layers + net_->n, misreads_input)) {
      throw std::runtime_error("this Darknet ignores the stride and the padding of a 1x1 convolution");
    }
    set_batch_network(net_, static_cast<int>(job.inputs[0].sizes[0]));
    for (const std::string& name : job.outputs) layers_.push_back(std::stoi(name.substr(std::string("layer").size())));
  }

  const char* settings() const override { return "its own plain loops; one thread"; }
  void run() override { network_predict(net_, input_); }
  Values output(std::size_t index) override {
    const layer& made = net_->layers[layers_[index]];
    return {made.output, std::int64_t{made.outputs} * made.batch};
  }

 private:
  float* input_;
  network* net_ = nullptr;
  std::vector<int> layers_;
};

}  // namespace

std::unique_ptr<Network> load(const Job& job) { return std::make_unique<DarknetNetwork>(job); }

}  // namespace ridge::native
