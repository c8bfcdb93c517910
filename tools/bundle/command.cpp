#include "tools/bundle/command.h"

#include "support/cli/console.h"
#include "support/error.h"
#include "support/system/self.h"
#include "support/text.h"
#include "tools/bundle/packing.h"
#include "tools/survey/programs.h"

namespace ridge {
namespace {

int write_bundle(const Path& output) {
  check_writable(output);
  const survey::Programs own(own_program().parent_path());
  Bundle::FolderContents programs;
  for (const Path& program : {own.ridge, own.kernels, own.networks, own.kernel_tests}) {
    if (!program.empty()) programs[program.filename()] = program;
  }
  if (own.kernel_tests.empty()) warn("this bundle will lack the kernel tests, which './run bundle' builds");
  const std::string bundle = pack_bundle(programs);
  write_file(output, bundle);
  fmt::print("Wrote {}, {:.1f} MiB. On the other machine, run: sh {}\n", printable(output.string()),
             static_cast<double>(bundle.size()) / (1 << 20), printable(shell_word(output.filename().string())));
  return kExitFine;
}

}  // namespace

void add_bundle_command(Command& program) {
  const auto output = std::make_shared<std::string>("ridge.run");
  Command command = program.subcommand(
      "bundle", "Pack the programs and their libraries into one file, for a machine with no network");
  command.option("-o,--output", "FILE", *output, "Where it goes");
  command.footer("On the other machine, 'sh FILE' unpacks it and runs 'ridge survey'.");
  command.action([output] { return write_bundle(*output); });
}

}  // namespace ridge
