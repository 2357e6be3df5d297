// Follows a turning vehicle by radar, with the filter of ekf.mf.
//
//     matforge compile ekf.mf -o ekf.o --header ekf.h
//     cc navigate.c ekf.o -lm -o navigate && ./navigate
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "ekf.h"

enum { STEPS = 2000 };

// Uniform, with this standard deviation.
static double noise(double deviation) { return sqrt(3) * deviation * (2.0 * rand() / RAND_MAX - 1); }

int main(void) {
  const double dt = 0.1, range_error = 2, bearing_error = 0.01;
  const double Q[5][5] = {[2][2] = 1e-8, [3][3] = 1e-5, [4][4] = 1e-7};
  const double R[2][2] = {{range_error * range_error}, {0, bearing_error * bearing_error}};
  double truth[5] = {200, 0, 1.5, 10, 0.04}, x[5] = {195, 5, 1.3, 8, 0};
  double P[5][5] = {[0][0] = 100, [1][1] = 100, [2][2] = 0.1, [3][3] = 10, [4][4] = 0.01};

  double radar_error = 0, filter_error = 0, total_likelihood = 0;
  for (int i = 0; i < STEPS; i++) {
    truth[0] += dt * truth[3] * cos(truth[2]);
    truth[1] += dt * truth[3] * sin(truth[2]);
    truth[2] += dt * truth[4];
    double z[] = {hypot(truth[0], truth[1]) + noise(range_error), atan2(truth[1], truth[0]) + noise(bearing_error)};

    double likelihood;
    if (step(x, *P, z, dt, *Q, *R, x, *P, &likelihood) != MATFORGE_SUCCESS)
      return EXIT_FAILURE;

    radar_error += hypot(z[0] * cos(z[1]) - truth[0], z[0] * sin(z[1]) - truth[1]) / STEPS;
    filter_error += hypot(x[0] - truth[0], x[1] - truth[1]) / STEPS;
    total_likelihood += likelihood;
  }
  printf("mean error of the radar %.2f, of the filter %.2f; log-likelihood %.1f\n", radar_error, filter_error,
         total_likelihood);
  return filter_error < radar_error / 3 ? EXIT_SUCCESS : EXIT_FAILURE;
}
