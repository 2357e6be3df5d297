// A Kalman filter that follows a moving point from noisy fixes of its position.
#pragma once

// The state is the position and its first four derivatives, each along three axes.
enum { AXES = 3, ORDERS = 5, STATES = AXES * ORDERS };

typedef double State __attribute__((matrix_type(STATES, 1)));
typedef double StateMatrix __attribute__((matrix_type(STATES, STATES)));
typedef double Position __attribute__((matrix_type(AXES, 1)));
typedef double PositionMatrix __attribute__((matrix_type(AXES, AXES)));
typedef double Observation __attribute__((matrix_type(AXES, STATES)));

typedef struct {
  StateMatrix F;    // Advances a state by one step.
  StateMatrix Q;    // Covariance of the motion that F does not explain.
  Observation H;    // Takes the position out of a state.
  PositionMatrix R; // Covariance of a fix.
  StateMatrix I;    // The identity.
} Model;

typedef struct {
  State x;       // The most likely state.
  StateMatrix P; // Its covariance.
} Estimate;

// Advances `estimate` through `steps` fixes, and writes the state after each to `track`.
typedef void KalmanFilter(const Model *model, Estimate *estimate, int steps, const Position *fixes,
                          State *track);
