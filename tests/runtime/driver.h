// What a batch of random functions tells the driver.
#pragma once
#include "scalar.h"

enum { MAX_OPERANDS = 16 };

// Each function declares only the pointers that it uses, which every supported ABI tolerates.
#define FOUR_POINTERS void *, void *, void *, void *
typedef void Function(const int *arguments, FOUR_POINTERS, FOUR_POINTERS, FOUR_POINTERS, FOUR_POINTERS);

typedef struct {
  Type type;
  int length;
  double tolerance; // Relative to each element's magnitude. Zero asks for equal values.
} Buffer;

typedef struct {
  const char *seed;
  Function *plugin;
  Function *stock; // Null where stock Clang is too slow or known to be wrong.
  void (*scalar)(const int *arguments, void **operands);
  const int *arguments;
  int takes_special_values; // Whether zeros, infinities and NaNs have defined results.
  int buffer_count;
  Buffer buffers[MAX_OPERANDS];
  struct { int buffer, offset; } operands[MAX_OPERANDS];
} Case;

#define CASE(seed, ...)                                       \
  Function plugin_##seed, stock_##seed __attribute__((weak)); \
  static const Case case_##seed = {#seed, plugin_##seed, stock_##seed, scalar_##seed, __VA_ARGS__};

// Ends with a null.
extern const Case *const cases[];
