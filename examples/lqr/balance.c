// Finds the regulator that balances a pole on a cart, with the iteration of riccati.mf.
//
//     matforge compile riccati.mf -o riccati.o --header riccati.h
//     cc balance.c riccati.o -lm -o balance && ./balance
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "riccati.h"

int main(void) {
  // The state is the cart's position and speed, and the pole's angle and its rate. A step takes 20 ms.
  const double A[4][4] = {{1, 0.02, 0, 0}, {0, 1, -0.02, 0}, {0, 0, 1, 0.02}, {0, 0, 0.43, 1}};
  const double B[4] = {0, 0.02, 0, -0.04}, Q[4][4] = {{1}, {0, 1}, {0, 0, 10}, {0, 0, 0, 1}};
  double R = 0.1, K[4], P[4][4] = {{0}}, change = 1;

  int iterations = 0;
  for (; change > 1e-12 && iterations < 10000; iterations++)
    if (riccati(*A, B, *Q, &R, *P, K, *P, &change) != MATFORGE_SUCCESS)
      return EXIT_FAILURE;
  printf("K = [%.4f, %.4f, %.4f, %.4f] after %d iterations\n", K[0], K[1], K[2], K[3], iterations);

  double x[4] = {0, 0, 0.2, 0};
  for (int step = 0; step < 1000; step++) {
    double next[4] = {0};
    for (int i = 0; i < 4; i++)
      for (int j = 0; j < 4; j++)
        next[i] += (A[i][j] - B[i] * K[j]) * x[j];
    memcpy(x, next, sizeof x);
  }
  printf("the pole's angle goes from 0.2 to %.1e\n", x[2]);

  // With a cost that falls as the input grows there is no best input, and the status says so.
  R = -1000;
  int status = riccati(*A, B, *Q, &R, *P, K, *P, &change);
  return fabs(x[2]) < 1e-6 && status == MATFORGE_NOT_POSITIVE_DEFINITE ? EXIT_SUCCESS : EXIT_FAILURE;
}
