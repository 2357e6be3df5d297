// Short names for the matrix versions of random functions.
#pragma once
#include "elements.h"

#ifdef STOCK
#define FUNCTION(seed) stock_##seed
#else
#define FUNCTION(seed) plugin_##seed
#endif

#define MATRIX(T, rows, columns) T __attribute__((matrix_type(rows, columns)))
#define TRANSPOSE __builtin_matrix_transpose
#define LOAD __builtin_matrix_column_major_load
#define STORE __builtin_matrix_column_major_store
#define RESHAPE(To, From, value) \
  ({ From from = (value); To to; __builtin_memcpy(&to, &from, sizeof to); to; })
