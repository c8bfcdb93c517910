#pragma once

#include "network.h"

#ifndef BENCHMARK_REPETITIONS
#define BENCHMARK_REPETITIONS 10
#endif
#ifndef BENCHMARK_SECONDS
#define BENCHMARK_SECONDS 0.1  // of each repetition, at least
#endif

typedef struct {
  const char* name;  // null ends a list
  int value;
} counter;

// Only the runs are timed, and not the filling of their inputs. The first run warms up.
static int benchmark(const network* net, const char* name, const char* label, const counter* counters) {
  fill_inputs(net);
  if (net->run() != 0) return 0;
  printf("{\n  \"context\": {\"executable\": \"ridge compile\"},\n  \"benchmarks\": [");
  for (int repetition = 0; repetition < BENCHMARK_REPETITIONS; ++repetition) {
    long iterations = 0;
    double wall = 0, cpu = 0;
    do {
      if (net->overwrites_inputs) fill_inputs(net);
      const double cpu_before = cpu_seconds(), before = wall_seconds();
      if (net->run() != 0) return 0;
      wall += wall_seconds() - before;
      cpu += cpu_seconds() - cpu_before;
      ++iterations;
    } while (wall < BENCHMARK_SECONDS);
    printf("%s\n    {\"name\": \"%s\", \"run_name\": \"%s\", \"run_type\": \"iteration\", ", repetition > 0 ? "," : "",
           name, name);
    printf("\"repetitions\": %d, \"repetition_index\": %d, \"threads\": 1, \"iterations\": %ld, ",
           BENCHMARK_REPETITIONS, repetition, iterations);
    for (const counter* c = counters; c->name != NULL; ++c) printf("\"%s\": %d, ", c->name, c->value);
    printf("\"real_time\": %.9g, \"cpu_time\": %.9g, \"time_unit\": \"ms\", \"label\": \"%s\"}",
           1e3 * wall / (double)iterations, 1e3 * cpu / (double)iterations, label);
  }
  printf("\n  ]\n}\n");
  return fflush(stdout) == 0 && !ferror(stdout);
}
