#pragma once

#include <stdlib.h>

#include "network.h"

#ifndef PROFILE_RUNS
#define PROFILE_RUNS 10
#endif

// Prints the least time that each layer took, in runs of the whole network.
static int profile(const network* net, const char* const* names, int (*run_layer)(int), FILE* stream) {
  int count = 0, failed = 0;
  while (names[count] != NULL) ++count;
  double* least = (double*)calloc((size_t)count + 1, sizeof(double));
  if (least == NULL) return 0;
  for (int run = 0; run < PROFILE_RUNS; ++run) {
    fill_inputs(net);
    for (int layer = 0; layer < count; ++layer) {
      const double before = wall_seconds();
      failed |= run_layer(layer);
      const double seconds = wall_seconds() - before;
      if (run == 0 || seconds < least[layer]) least[layer] = seconds;
    }
  }
  double total = 0;
  for (int layer = 0; layer < count; ++layer) total += least[layer];
  if (!failed) {
    fprintf(stream, "%12s %6s  layer%s\n", "us", "%", CLOCK_REMARK);
    for (int layer = 0; layer < count; ++layer) {
      fprintf(stream, "%12.1f %6.1f  %s\n", 1e6 * least[layer], total > 0 ? 100 * least[layer] / total : 0,
              names[layer]);
    }
    fprintf(stream, "%12.1f %6.1f  total\n", 1e6 * total, 100.0);
  }
  free(least);
  return !failed && fflush(stream) == 0 && !ferror(stream);
}
