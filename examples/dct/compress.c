// Sends an image through the transform of dct.mf and back, first whole, then without its small coefficients.
//
//     matforge compile dct.mf -o dct.o --header dct.h
//     cc compress.c dct.o -lm -o compress && ./compress
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "dct.h"

enum { BLOCK = 8, WIDTH = 256, HEIGHT = 192 };

static uint8_t image[HEIGHT][WIDTH], restored[HEIGHT][WIDTH];
static float cosines[BLOCK * BLOCK];

// Fills `restored`, and returns the share of the coefficients that reached the threshold.
static double round_trip(float threshold) {
  int kept = 0;
  for (int y = 0; y < HEIGHT; y += BLOCK) {
    for (int x = 0; x < WIDTH; x += BLOCK) {
      float coefficients[BLOCK * BLOCK];
      forward(cosines, &image[y][x], WIDTH, coefficients);
      for (int i = 0; i < BLOCK * BLOCK; i++) {
        if (fabsf(coefficients[i]) >= threshold)
          kept++;
        else
          coefficients[i] = 0;
      }
      backward(cosines, coefficients, &restored[y][x], WIDTH);
    }
  }
  return (double)kept / (WIDTH * HEIGHT);
}

static double rms_error(void) {
  double sum = 0;
  for (int y = 0; y < HEIGHT; y++)
    for (int x = 0; x < WIDTH; x++)
      sum += pow(image[y][x] - restored[y][x], 2);
  return sqrt(sum / (WIDTH * HEIGHT));
}

int main(void) {
  const double pi = acos(-1);
  for (int k = 0; k < BLOCK; k++)
    for (int n = 0; n < BLOCK; n++)
      cosines[k * BLOCK + n] = sqrt((k ? 2.0 : 1.0) / BLOCK) * cos(pi * (n + 0.5) * k / BLOCK);
  for (int y = 0; y < HEIGHT; y++)
    for (int x = 0; x < WIDTH; x++)
      image[y][x] = 128 + 127 * cos(hypot(x - WIDTH / 2, y - HEIGHT / 2) / 9);

  round_trip(0);
  double whole_error = rms_error();
  double share = round_trip(8), error = rms_error();
  printf("all coefficients: error %.2f levels\n", whole_error);
  printf("%.1f%% of them: error %.2f levels\n", 100 * share, error);
  return whole_error == 0 && share < 0.15 && error < 2 ? EXIT_SUCCESS : EXIT_FAILURE;
}
