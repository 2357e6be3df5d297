// Asks the perceptron of perceptron.mlir which arm of a spiral each of some new points lies on.
//
//     matforge compile perceptron.mlir -o perceptron.o --header perceptron.h
//     cc classify.c perceptron.o -lm -o classify && ./classify
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "perceptron.h"

enum { POINTS = 1000, ARMS = 3 };

// A program that was written for MLIR's own lowering calls this, and links with the same object.
typedef struct {
  float *allocated, *aligned;
  int64_t offset, sizes[2], strides[2];
} Memref2;
void _mlir_ciface_forward(Memref2 *points, Memref2 *scores);

static float points[POINTS][2], scores[POINTS][ARMS], again[POINTS][ARMS];

static double uniform(double low, double high) { return low + (high - low) * rand() / RAND_MAX; }

int main(void) {
  for (int i = 0; i < POINTS; i++) {
    double radius = uniform(0.1, 1), angle = 2 * acos(-1) * (i % ARMS) / ARMS + 5 * radius + uniform(-0.6, 0.6);
    points[i][0] = radius * cos(angle);
    points[i][1] = radius * sin(angle);
  }

  // One size for each `?`: the argument's, then the result's.
  if (forward(POINTS, POINTS, *points, *scores) != MATFORGE_SUCCESS)
    return 1;
  int right = 0;
  for (int i = 0; i < POINTS; i++) {
    int best = 0;
    for (int arm = 1; arm < ARMS; arm++)
      best = scores[i][arm] > scores[i][best] ? arm : best;
    right += best == i % ARMS;
  }
  printf("%d of %d points are put on the right arm\n", right, POINTS);

  _mlir_ciface_forward(&(Memref2){*points, *points, 0, {POINTS, 2}, {2, 1}},
                       &(Memref2){*again, *again, 0, {POINTS, ARMS}, {ARMS, 1}});
  return right < POINTS * 0.98 || memcmp(scores, again, sizeof scores) != 0;
}
