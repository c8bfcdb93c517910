#include "bench/harness/startup.h"
#include "bench/programs/provider_worker.h"
#include "tools/bundle/command.h"
#include "tools/ridge/commands/commands.h"
#include "tools/survey/command.h"

int main(int argc, char** argv) {
  if (argc == 2 && std::string_view(argv[1]) == ridge::kProviderWorkerFlag) return ridge::provider_worker_main();
  const std::vector<std::string> arguments = ridge::start_program(argc, argv).given;
  ridge::Command program("ridge",
                         "Inspects, runs, converts, quantises, tunes, compiles and profiles neural networks, "
                         "recommends how to run them, and reports and compares benchmarks.");
  ridge::add_info_command(program);
  ridge::add_models_command(program);
  ridge::add_engines_command(program);
  ridge::add_inspect_command(program);
  ridge::add_run_command(program);
  ridge::add_check_command(program);
  ridge::add_convert_command(program);
  ridge::add_quantize_command(program);
  ridge::add_accuracy_command(program);
  ridge::add_recommend_command(program);
  ridge::add_diff_command(program);
  ridge::add_tune_command(program);
  ridge::add_compile_command(program);
  ridge::add_profile_command(program);
  ridge::add_report_command(program);
  ridge::add_merge_command(program);
  ridge::add_compare_command(program);
  ridge::add_ab_command(program);
  ridge::add_cache_command(program);
  ridge::add_bundle_command(program);
  ridge::survey::add_survey_command(program);
  program.footer(
      "'ridge COMMAND --help' describes a command. ridge-kernels and ridge-networks do the measuring.\n"
      "Exit status: 0 fine; 1 a finding, such as a regression; 2 bad input.");
  return program.run({arguments.begin() + 1, arguments.end()});
}
