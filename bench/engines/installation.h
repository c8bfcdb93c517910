#pragma once

#include <optional>

#include "bench/engines/framework.h"
#include "support/io/files.h"

// A framework's own folder under the user's data folder.
namespace ridge {

Path prefix_of(const Framework& framework);

// Empty unless an install has finished. The version may be one that another release of Ridge pinned. A build for
// another CPU does not count.
std::optional<std::string> installed_version(const Framework& framework);

// Whether the installed packages are those that this release pins.
bool is_up_to_date(const Framework& framework);

// Replaces whatever the prefix holds, and prints each step. Throws with the step that failed. For a framework that is
// built from source, `project` may be the user's own copy, which they have built.
void install(const Framework& framework, const Path& project = {});

// The command that starts a framework's worker, on the user's own Python if they have named one.
std::vector<std::string> framework_worker_command(const Framework& framework);

}  // namespace ridge
