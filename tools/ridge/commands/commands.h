#pragma once

#include "support/cli/command.h"

// Each adds one subcommand of `ridge`, and lives in the file of its name.
namespace ridge {

void add_info_command(Command& program);
void add_models_command(Command& program);
void add_engines_command(Command& program);
void add_inspect_command(Command& program);
void add_run_command(Command& program);
void add_check_command(Command& program);
void add_convert_command(Command& program);
void add_quantize_command(Command& program);
void add_accuracy_command(Command& program);
void add_recommend_command(Command& program);
void add_diff_command(Command& program);
void add_compare_command(Command& program);
void add_ab_command(Command& program);
void add_profile_command(Command& program);
void add_report_command(Command& program);
void add_merge_command(Command& program);
void add_cache_command(Command& program);
void add_tune_command(Command& program);
void add_compile_command(Command& program);

}  // namespace ridge
