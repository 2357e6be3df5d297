#include "scenario.h"

#include <math.h>
#include <stdlib.h>

static const double STEP_SECONDS = 0.05;
static const double FIX_DEVIATION[AXES] = {2, 2, 3};
// Spectral density of the white noise that drives the highest derivative.
static const double MOTION_NOISE = 1e-4;
// Wide enough to say that nothing is known before the first fix.
static const double PRIOR_VARIANCE = 1e4;

// A figure of eight, climbing.
static Position flight(double seconds) {
  Position position;
  position[0][0] = 400 * sin(0.08 * seconds);
  position[1][0] = 150 * sin(0.16 * seconds);
  position[2][0] = 100 + 2 * seconds + 10 * cos(0.2 * seconds);
  return position;
}

// A standard normal sample, by the Box-Muller transform.
static double gaussian(void) {
  double radius = sqrt(-2 * log(1 - drand48()));
  return radius * cos(2 * M_PI * drand48());
}

// What one unit of a derivative adds, in one step, to the one that is `orders` below it.
static double taylor_term(int orders) { return pow(STEP_SECONDS, orders) / tgamma(orders + 1); }

// Axes move independently. Derivative `i` along `axis` is state `AXES * i + axis`.
static void model_axis(Model *model, int axis) {
  for (int i = 0; i < ORDERS; i++) {
    for (int j = 0; j < ORDERS; j++) {
      int row = AXES * i + axis, column = AXES * j + axis;
      int above_i = ORDERS - 1 - i, above_j = ORDERS - 1 - j;
      model->I[row][column] = i == j;
      model->F[row][column] = j >= i ? taylor_term(j - i) : 0;
      model->Q[row][column] =
          MOTION_NOISE * taylor_term(above_i) * taylor_term(above_j) * STEP_SECONDS / (above_i + above_j + 1);
    }
  }
  model->H[axis][axis] = 1;
  model->R[axis][axis] = FIX_DEVIATION[axis] * FIX_DEVIATION[axis];
}

void simulate(Scenario *scenario) {
  for (int axis = 0; axis < AXES; axis++)
    model_axis(&scenario->model, axis);
  scenario->prior.P = PRIOR_VARIANCE * scenario->model.I;

  srand48(1);
  for (int step = 0; step < STEPS; step++) {
    scenario->truth[step] = flight(step * STEP_SECONDS);
    for (int axis = 0; axis < AXES; axis++)
      scenario->fixes[step][axis][0] = scenario->truth[step][axis][0] + FIX_DEVIATION[axis] * gaussian();
  }
}
