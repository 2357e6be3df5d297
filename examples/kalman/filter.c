// The filter itself: plain Clang matrix code, which builds with or without the plugin.
#include "filter.h"

#define transpose __builtin_matrix_transpose

typedef double Gain __attribute__((matrix_type(STATES, AXES)));

// The adjugate over the determinant. Cyclic indices give each cofactor its sign.
static PositionMatrix inverse(PositionMatrix S) {
  PositionMatrix adjugate = S;
  for (int row = 0; row < AXES; row++) {
    for (int column = 0; column < AXES; column++) {
      int r1 = (row + 1) % AXES, r2 = (row + 2) % AXES;
      int c1 = (column + 1) % AXES, c2 = (column + 2) % AXES;
      adjugate[column][row] = S[r1][c1] * S[r2][c2] - S[r1][c2] * S[r2][c1];
    }
  }
  double determinant = S[0][0] * adjugate[0][0] + S[0][1] * adjugate[1][0] + S[0][2] * adjugate[2][0];
  return adjugate / determinant;
}

static void predict(const Model *m, Estimate *e) {
  e->x = m->F * e->x;
  e->P = m->F * e->P * transpose(m->F) + m->Q;
}

static void update(const Model *m, Estimate *e, const Position *fix) {
  Gain PHt = e->P * transpose(m->H);
  Gain K = PHt * inverse(m->H * PHt + m->R);
  e->x = e->x + K * (*fix - m->H * e->x);

  // Joseph's form keeps P positive definite in spite of rounding.
  StateMatrix A = m->I - K * m->H;
  e->P = A * e->P * transpose(A) + K * m->R * transpose(K);
}

void kalman_filter(const Model *model, Estimate *estimate, int steps, const Position *fixes, State *track) {
  for (int step = 0; step < steps; step++) {
    predict(model, estimate);
    update(model, estimate, &fixes[step]);
    track[step] = estimate->x;
  }
}
