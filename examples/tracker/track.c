// Follows a point through noisy fixes, with the filter of kalman.mf.
//
//     matforge compile kalman.mf -o kalman.o --header kalman.h
//     cc track.c kalman.o -lm -o track && ./track
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "kalman.h"

enum { STEPS = 1000 };

// Uniform in [-1, 1], so its variance is 1/3.
static double noise(void) { return 2.0 * rand() / RAND_MAX - 1; }

int main(void) {
  // The matrices are column-major: each group of numbers is a column.
  const double F[] = {1, 0, 0, 0,   0, 1, 0, 0,   1, 0, 1, 0,   0, 1, 0, 1};
  const double H[] = {1, 0,   0, 1,   0, 0,   0, 0};
  const double R[] = {1.0 / 3, 0,   0, 1.0 / 3};
  const double Q[16] = {[10] = 1e-5, [15] = 1e-5};
  double x[4] = {0}, P[16] = {[0] = 100, [5] = 100, [10] = 100, [15] = 100};

  double fix_error = 0, filter_error = 0;
  for (int step = 0; step < STEPS; step++) {
    double truth[] = {0.5 * step, 20 * sin(step / 200.0)};
    double z[] = {truth[0] + noise(), truth[1] + noise()};

    // A result may overlap an input, so the estimate is updated in place.
    if (predict(F, Q, x, P, x, P) != MATFORGE_SUCCESS || update(H, R, z, x, P, x, P) != MATFORGE_SUCCESS)
      return EXIT_FAILURE;

    fix_error += hypot(z[0] - truth[0], z[1] - truth[1]) / STEPS;
    filter_error += hypot(x[0] - truth[0], x[1] - truth[1]) / STEPS;
  }
  printf("mean error of the fixes %.3f, of the filter %.3f\n", fix_error, filter_error);
  return filter_error < fix_error / 2 ? EXIT_SUCCESS : EXIT_FAILURE;
}
