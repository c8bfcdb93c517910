#pragma once

#include <fmt/format.h>

#include "support/text.h"
#include "test/helpers/process.h"
#include "tools/compile/compiler.h"

namespace ridge {

// Compiles models into a folder, and builds what is there.
class CompileTest : public ProgramTest {
 protected:
  std::vector<std::string> command(const std::string& model, std::vector<std::string> options) const {
    options.insert(options.begin(), {"ridge", "compile", model});
    if (std::ranges::count(options, "-o") == 0) options.insert(options.end(), {"-o", out_});
    return options;
  }

  Outcome compile(const std::string& model, const std::vector<std::string>& options = {}) const {
    Outcome outcome = run(command(model, options));
    EXPECT_EQ(outcome.status, 0) << outcome.err;
    return outcome;
  }

  void compile(const Graph& graph, const compile::CompileRequest& order, const std::string& name = "graph") const {
    compile::write_artifacts(compile::Compiler(order).compile(graph, name).artifacts, out_);
  }

  Outcome shell(const std::string& script) const { return run({"/bin/sh", "-c", "cd \"$0\" && " + script, out_}); }

  Outcome succeed(const std::string& script) const {
    Outcome outcome = shell(script);
    EXPECT_EQ(outcome.status, 0) << script << "\n" << outcome.out << outcome.err;
    return outcome;
  }

  Outcome build_and_run(const std::string& flags = "-O2") const {
    return succeed(fmt::format("cc -std=c99 {} -Wall -Wextra -Werror *.c -lm && ./a.out", flags));
  }

  std::string artifact(const std::string& name) const { return read_file(Path(out_) / name); }

  double metric(const std::string& name) const {
    const std::string text = artifact("build_metrics.csv");
    const auto lines = split(text, '\n');
    const auto names = split(trim(lines.at(0)), ',');
    const auto column = std::ranges::find(names, name) - names.begin();
    return parse_number<double>(split(trim(lines.at(1)), ',').at(column)).value();
  }

  static std::string trained(const std::string& format, const std::string& name) {
    return corpus() / format / "trained" / name;
  }

  const std::string out_ = folder_.path("out");
  const std::string small_ = folder_.write("small.cfg",
                                           "[net]\nwidth=24\nheight=24\nchannels=8\n"
                                           "[convolutional]\nfilters=16\nsize=3\npad=1\nactivation=relu\n"
                                           "[maxpool]\nsize=2\nstride=2\n"
                                           "[convolutional]\nfilters=8\nsize=1\nactivation=linear\n");
};

}  // namespace ridge
