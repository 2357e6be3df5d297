// A simulated flight, its noisy position fixes, and a filter tuned for them. Units are metres and seconds.
#pragma once

#include "filter.h"

enum { STEPS = 2000 };

typedef struct {
  Model model;
  Estimate prior;
  Position truth[STEPS];
  Position fixes[STEPS];
} Scenario;

// Fills a zeroed scenario, the same on every run.
void simulate(Scenario *scenario);
