#include "tools/compile/interface.h"

#include <fmt/format.h>

#include "support/text.h"
#include "tools/compile/source.h"

namespace ridge::compile {
namespace {

std::string port_signature(const Job& job, const std::string& side, std::size_t index, const Encoding& encoding) {
  return fmt::format("{}{}* {}_{}_{}(void)", side == "output" ? "const " : "",
                     encoding.is_quantized() ? "int8_t" : "float", job.prefix, side, index);
}

std::string declare_ports(const Job& job, const std::string& side, const std::vector<PortSpec>& ports) {
  std::string text = fmt::format("\n#define {}S {}\n", upper_case(job.prefix + "_" + side), ports.size());
  for (std::size_t i = 0; i < ports.size(); ++i) {
    const PortSpec& port = ports[i];
    const std::string macro = upper_case(fmt::format("{}_{}_{}", job.prefix, side, i));
    text += fmt::format("\n// {0}\n#define {1}_SHAPE {{{2}}}\n#define {1}_SIZE {3}\n", comment_text(port.name), macro,
                        fmt::join(port.shape, ", "), element_count(port.shape));
    if (port.encoding.is_quantized()) {
      text += fmt::format("#define {0}_SCALE {1}\n#define {0}_ZERO_POINT ({2})\n", macro,
                          float_literal(port.encoding.scale), port.encoding.zero);
    }
    text += port_signature(job, side, i, port.encoding) + ";\n";
  }
  return text;
}

}  // namespace

Artifact model_header(const Job& job, const Ports& ports, Index layers, const Generated& generated,
                      bool overwrites_inputs) {
  std::string more;
  if (job.has("profile")) {
    more = fmt::format(
        "\n// Running each layer in turn is the same as a run. The names end with a null.\n"
        "#define {1}_LAYERS {2}\nextern const char* const {0}_layer_names[];\nint {0}_run_layer(int layer);\n",
        job.prefix, upper_case(job.prefix), layers);
  }
  if (!generated.counters.empty()) more += "\n// Counts from the initialisation.\n";
  for (const std::string& counter : generated.counters) more += fmt::format("int {}_{}(void);\n", job.prefix, counter);
  return {"model.h",
          banner(job.model_name) +
              fill_template(
                  "model.h.in",
                  {{"prefix", job.prefix},
                   {"PREFIX", upper_case(job.prefix)},
                   {"inputs_after", overwrites_inputs ? "It overwrites the inputs: fill them again before the next"
                                                      : "The inputs keep their values"},
                   {"ports", declare_ports(job, "input", ports.inputs) + declare_ports(job, "output", ports.outputs)},
                   {"more", more}})};
}

std::string port_functions(const Job& job, const Plan& plan, const std::function<std::string(SlotId)>& address) {
  std::string text;
  const auto define = [&](const std::string& side, const std::vector<PlanPort>& ports) {
    for (std::size_t i = 0; i < ports.size(); ++i) {
      const std::string signature = port_signature(job, side, i, plan.slots[ports[i].slot].encoding);
      text += fmt::format("\n{} {{ return ({}){}; }}\n", signature, signature.substr(0, signature.find('*') + 1),
                          address(ports[i].slot));
    }
  };
  define("input", plan.inputs);
  define("output", plan.outputs);
  if (!job.has("profile")) return text;
  text += fmt::format("\nconst char* const {}_layer_names[] = {{\n", job.prefix);
  for (const Step& step : plan.steps) {
    const std::string name = fmt::format("{} ({})", step.layer.substr(0, 100), op_name(step.problem.op));
    text += fmt::format("  {},\n", string_literal(printable(name)));
  }
  return text + "  NULL,\n};\n";
}

std::string step_comment(const Step& step) {
  return fmt::format("// {}: {}, to {}", comment_text(step.layer), comment_text(step.problem.text()),
                     shape_text(step.problem.output));
}

}  // namespace ridge::compile
