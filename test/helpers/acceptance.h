#pragma once

#include <set>
#include <string>

#include "kernels/core/provider.h"
#include "kernels/validation/kernel_case.h"

// What providers, frameworks and readers must accept, so that a new refusal fails a test.
namespace ridge {

// Whether the provider must have a kernel for this case, given images in the `arriving` layout. The rules leave out
// whatever a library accepts on some CPUs only. A provider without a rule must accept the usual operators on real
// numbers, with basic epilogues and constant indices.
bool must_accept(const Provider& provider, const KernelCase& work, Layout arriving);

// Expects `refusals` to equal the lines of the file `list` that start with `prefix`, and otherwise prints the lines to
// add and to remove. `list` is a path from the repository's root. Lines that start with '#' are comments.
void expect_listed_refusals(const std::set<std::string>& refusals, const std::string& list,
                            const std::string& prefix = "");

}  // namespace ridge
