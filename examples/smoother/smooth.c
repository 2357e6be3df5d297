// Follows a drifting point through 10,000 noisy fixes, with one call of smoother.mf.
//
//     matforge compile smoother.mf -o smoother.o --header smoother.h
//     cc smooth.c smoother.o -lm -o smooth && ./smooth
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "smoother.h"

enum { STEPS = 10000 };

// The deviations of a step's change in velocity, and of a fix.
static const double push = 0.05, blur = 2.0;

static double truth[STEPS][4], fixes[STEPS][2], filtered[STEPS][4], smoothed[STEPS][4], spread[STEPS][4][4];

static double normal(void) { return sqrt(-2 * log(1 - drand48())) * cos(2 * M_PI * drand48()); }

// The root mean square error of the first two of every `width` numbers.
static double error_of(const double *positions, int width) {
  double sum = 0;
  for (int t = 0; t < STEPS; t++)
    for (int axis = 0; axis < 2; axis++)
      sum += pow(positions[t * width + axis] - truth[t][axis], 2);
  return sqrt(sum / (2 * STEPS));
}

int main(void) {
  srand48(1);
  for (int t = 0; t < STEPS; t++) {
    for (int axis = 0; axis < 2; axis++) {
      if (t > 0) {
        truth[t][axis] = truth[t - 1][axis] + truth[t - 1][axis + 2];
        truth[t][axis + 2] = truth[t - 1][axis + 2] + push * normal();
      }
      fixes[t][axis] = truth[t][axis] + blur * normal();
    }
  }

  const double F[4][4] = {{1, 0, 1, 0}, {0, 1, 0, 1}, {0, 0, 1, 0}, {0, 0, 0, 1}};
  const double Q[4][4] = {[2][2] = push * push, [3][3] = push * push};
  const double H[2][4] = {{1, 0, 0, 0}, {0, 1, 0, 0}};
  const double R[2][2] = {{blur * blur, 0}, {0, blur * blur}};
  const double x[4] = {0}, P[4][4] = {[0][0] = 1, [1][1] = 1, [2][2] = 1, [3][3] = 1};
  clock_t start = clock();
  if (smooth(STEPS, *F, *Q, *H, *R, x, *P, *fixes, *filtered, *smoothed, **spread) != MATFORGE_SUCCESS)
    return EXIT_FAILURE;
  printf("%d steps in %.2f ms\n", STEPS, 1e3 * (clock() - start) / CLOCKS_PER_SEC);

  double error = error_of(*smoothed, 4), expected = sqrt(spread[STEPS / 2][0][0]);
  printf("error of the fixes    %.3f\n", error_of(*fixes, 2));
  printf("error of the filter   %.3f\n", error_of(*filtered, 4));
  printf("error of the smoother %.3f, where it expects %.3f\n", error, expected);
  return fabs(error / expected - 1) < 0.1 ? EXIT_SUCCESS : EXIT_FAILURE;
}
