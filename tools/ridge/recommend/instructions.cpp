#include "tools/ridge/recommend/instructions.h"

#include <fmt/format.h>

#include <map>

#include "bench/networks/unread_model.h"
#include "models/formats/registry.h"
#include "support/io/json_output.h"
#include "support/text.h"

namespace ridge {
namespace {

// Empty for a framework that has no short Python. The settings are those of its adapter.
std::string python_for(const NetworkJob& job, const Path& file) {
  static const std::map<std::string, std::string_view> examples = {
      {"onnxruntime",
       "import onnxruntime\n"
       "options = onnxruntime.SessionOptions()\n"
       "options.intra_op_num_threads = {threads}\n"
       "session = onnxruntime.InferenceSession({file}, options)\n"},
      {"openvino",
       "import openvino\n"
       "settings = {{\"INFERENCE_NUM_THREADS\": {threads}, \"INFERENCE_PRECISION_HINT\": \"{real}\"}}\n"
       "model = openvino.Core().compile_model({file}, \"CPU\", settings)\n"},
      {"tflite",
       "from ai_edge_litert.interpreter import Interpreter\n"
       "interpreter = Interpreter({file}, num_threads={threads})\n"
       "interpreter.allocate_tensors()\n"},
      {"ncnn",
       "import ncnn\n"
       "net = ncnn.Net()\n"
       "net.opt.num_threads = {threads}\n"
       "net.opt.use_fp16_packed = net.opt.use_fp16_storage = net.opt.use_fp16_arithmetic = {is_f16}\n"
       "net.opt.use_bf16_packed = net.opt.use_bf16_storage = {is_bf16}\n"
       "net.load_param({file})\n"
       "net.load_model({weights})\n"},
      {"opencv",
       "import cv2\n"
       "cv2.setNumThreads({threads})\n"
       "net = cv2.dnn.readNetFromONNX({file})\n"}};
  // On a device, the row's own settings say more.
  if (!examples.contains(job.engine->name) || !job.choices.device.empty()) return "";
  const auto quoted = [](const Path& path) { return json_text(path.string()); };  // JSON's strings are Python's too
  const auto is = [&](Precision precision) { return job.precision == precision ? "True" : "False"; };
  return fmt::format(fmt::runtime(examples.at(job.engine->name)), fmt::arg("threads", job.threads),
                     fmt::arg("file", quoted(file)), fmt::arg("weights", quoted(Path(file).replace_extension(".bin"))),
                     fmt::arg("real", precision_name(is_16_bit(job.precision) ? job.precision : Precision::f32)),
                     fmt::arg("is_f16", is(Precision::f16)), fmt::arg("is_bf16", is(Precision::bf16)));
}

Instructions instructions_for_language(const Candidate& candidate, const std::string& name, const std::string& source) {
  const NetworkJob& job = candidate.job;
  const bool is_own_file = job.unread != nullptr || (job.precision == job.workload->file().precision &&
                                                     (candidate.runs_own_file || !candidate.is_framework()));
  const std::string file =
      is_own_file ? source : fmt::format("{}_{}.gguf", safe_name(name), precision_name(job.precision));
  Instructions made;
  if (!is_own_file) {
    made.command = fmt::format("ridge convert {} --precision={} -o {}", shell_word(source),
                               precision_name(job.precision), shell_word(file));
  }
  made.advice = candidate.is_framework()
                    ? fmt::format("Load {} on {}, with these settings: {}", file, counted(job.threads, "thread"),
                                  candidate.settings)
                    : fmt::format("Link libridge, lower {} for {} on {}, and feed its tokens to a Decoder.", file,
                                  job.engine->provider->name, counted(job.threads, "thread"));
  return made;
}

}  // namespace

Instructions instructions_for(const Candidate& candidate, const std::string& name, const std::string& calibration) {
  const NetworkJob& job = candidate.job;
  const Engine& engine = *job.engine;
  const protocol::Load& request = job.unread != nullptr ? job.unread->request() : job.workload->request();
  if (job.passage.tokens > 0) return instructions_for_language(candidate, name, request.model);
  if (candidate.is_framework() && engine.framework->private_format != nullptr) {
    return {.advice = fmt::format("Ridge saves no model for {}. Run your own on {}, with these settings: {}",
                                  engine.name, counted(job.threads, "thread"), candidate.settings)};
  }
  std::vector<std::string> model = model_arguments_of(request, nullptr);
  if (!request.tensors.empty()) model.push_back(fmt::format("--tensors={}", fmt::join(request.tensors, ",")));
  // Those commands have --format for the file that they write.
  for (std::string& word : model) word = shell_word(word.starts_with("--format=") ? "--from=" + request.format : word);

  const bool is_int8 = job.precision == Precision::int8;
  const bool saturates = engine.integer_rules(job.precision).weight_bits < 8;
  // Ridge's own engines narrow a file's weights as they load it. A framework needs a file that has them so.
  const bool needs_scales =
      is_int8 && !candidate.runs_own_file &&
      (job.workload->file().precision != Precision::int8 || (saturates && candidate.is_framework()));
  const bool is_own_file = candidate.is_framework() ? candidate.runs_own_file : !needs_scales && model.size() == 1;
  Instructions made;
  Path file = request.model;
  if (!is_own_file) {
    const Format& format =
        find_named(formats(), "format", candidate.is_framework() ? engine.framework->format : "onnx");
    file =
        fmt::format("{}_{}{}", safe_name(name), is_int8 ? "int8" : "f32", usual_file_name(format).extension().string());
    const std::string options = needs_scales ? fmt::format("{}{}", calibration, saturates ? " --reduce-range" : "")
                                             : fmt::format("--precision={}", is_int8 ? "int8" : "f32");
    made.command = fmt::format("ridge {} {} {} -o {}", needs_scales ? "quantize" : "convert", fmt::join(model, " "),
                               options, shell_word(file.string()));
  }
  if (!candidate.is_framework()) {
    made.advice = "Link libridge, as the program in examples/run_model does:";
    made.code = fmt::format("run_model {} {} {} {}{}\n", shell_word(file.string()), engine.provider->name,
                            precision_name(job.precision), job.threads,
                            job.choices.records.empty() ? "" : " " + shell_word(job.choices.records));
    return made;
  }
  made.code = python_for(job, file);
  made.advice = !made.code.empty() ? "Load it, as in this Python:"
                                   : fmt::format("Load {} on {}, with these settings: {}", file.string(),
                                                 counted(job.threads, "thread"), candidate.settings);
  return made;
}

}  // namespace ridge
