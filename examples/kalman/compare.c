// Runs two builds of the filter over one flight. Fails unless both follow it and they agree.
#include "scenario.h"

#include <math.h>
#include <stdbool.h>
#include <stdio.h>
#include <time.h>

KalmanFilter kalman_filter_stock, kalman_filter_matforge;

enum { ROUNDS = 30 };

// The filter must at least halve the error of the raw fixes.
static const double MAX_ERROR_RATIO = 0.5;
// The builds may round differently, and the wide prior magnifies that in the first steps.
static const double MAX_DIFFERENCE = 1e-7;

typedef struct {
  const char *name;
  KalmanFilter *filter;
  double best_seconds;
  State track[STEPS];
} Build;

static Scenario scenario;

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec + 1e-9 * time.tv_nsec;
}

static void run(Build *build) {
  Estimate estimate = scenario.prior;
  double start = now();
  build->filter(&scenario.model, &estimate, STEPS, scenario.fixes, build->track);
  build->best_seconds = fmin(build->best_seconds, now() - start);
}

// Root-mean-square distance between two series of vectors, over the first `compared` elements of each.
static double distance(const void *a, int a_length, const void *b, int b_length, int compared) {
  const double *first = a, *second = b;
  double sum = 0;
  for (int step = 0; step < STEPS; step++)
    for (int i = 0; i < compared; i++)
      sum += pow(first[step * a_length + i] - second[step * b_length + i], 2);
  return sqrt(sum / STEPS);
}

static bool report(const Build *build, double fix_error) {
  double error = distance(build->track, STATES, scenario.truth, AXES, AXES);
  printf("  %-12s %7.0f ns a step, position error %.2f m\n", build->name, 1e9 * build->best_seconds / STEPS,
         error);
  return error < MAX_ERROR_RATIO * fix_error;
}

int main(void) {
  static Build stock = {.name = "stock Clang", .filter = kalman_filter_stock, .best_seconds = INFINITY};
  static Build matforge = {.name = "matforge", .filter = kalman_filter_matforge, .best_seconds = INFINITY};

  simulate(&scenario);
  for (int round = 0; round < ROUNDS; round++) {
    run(&stock);
    run(&matforge);
  }

  double fix_error = distance(scenario.fixes, AXES, scenario.truth, AXES, AXES);
  printf("\nA %d-state Kalman filter over %d position fixes, whose error is %.2f m:\n", STATES, STEPS,
         fix_error);
  bool stock_tracks = report(&stock, fix_error);
  bool matforge_tracks = report(&matforge, fix_error);
  if (!stock_tracks || !matforge_tracks) {
    fprintf(stderr, "error: the filter does not follow the flight\n");
    return 1;
  }

  double difference = distance(stock.track, STATES, matforge.track, STATES, STATES);
  if (!(difference < MAX_DIFFERENCE)) {
    fprintf(stderr, "error: the states of the two builds differ by %.1e\n", difference);
    return 1;
  }
  printf("The builds agree (states differ by %.1e), and matforge's runs at %.2fx the speed.\n", difference,
         stock.best_seconds / matforge.best_seconds);
  return 0;
}
