#pragma once

#include "bench/harness/harness.h"
#include "bench/kernels/kernel_timing.h"

namespace ridge {

// A row that checks a kernel against reference and times it: first in this process, and for each further repetition in
// a fresh worker.
Row kernel_row(const KernelJob& job, bool counts_instructions);

}  // namespace ridge
