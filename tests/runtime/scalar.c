#include "scalar.h"

#include <stdlib.h>
#include <string.h>

struct Matrix {
  char *data;
  Type type;
  int rows, columns;
  long row_step, column_step; // In bytes.
  void *storage;
  Matrix *older;
};

typedef enum { ADD, MULTIPLY, DIVIDE, MULTIPLY_ADD } Operation;

#define EACH_ELEMENT(m) REPEAT(j, (m)->columns) REPEAT(i, (m)->rows)

int computes_magnitudes;
static Matrix *newest;

int size_of(Type type) {
#define SIZE(T) sizeof(T),
  static const int sizes[] = {EACH_INTEGER(SIZE) EACH_FLOAT(SIZE)};
  return sizes[type];
}

// The 16-bit types go through float, since run-time libraries lack the direct conversions. The volatile
// keeps LLVM from merging the two steps.
f128 get_float(Type type, const void *element) {
  if (type == TYPE(f128)) return *(f128 *)element;
  if (type == TYPE(f64)) return *(f64 *)element;
  volatile f32 single = type == TYPE(f32) ? *(f32 *)element
                        : type == TYPE(f16) ? (f32)*(f16 *)element
                                            : (f32)*(bf16 *)element;
  return single;
}

void set_float(Type type, void *element, f128 value) {
  if (computes_magnitudes && value < 0) value = -value;
  volatile f32 single = value;
  switch (type) {
  case TYPE(f16): *(f16 *)element = single; break;
  case TYPE(bf16): *(bf16 *)element = single; break;
  case TYPE(f32): *(f32 *)element = single; break;
  case TYPE(f64): *(f64 *)element = value; break;
  default: *(f128 *)element = value;
  }
}

static i128 get_integer(Type type, const void *element) {
#define GET(T) case TYPE(T): return *(T *)element;
  switch (type) { EACH_INTEGER(GET) default: abort(); }
}

static void set_integer(Type type, void *element, i128 value) {
#define SET(T) case TYPE(T): *(T *)element = (T)value; break;
  switch (type) { EACH_INTEGER(SET) default: abort(); }
}

// One operation on one element. Integers compute in u128, which wraps as matrix arithmetic does.
__attribute__((noinline)) static void apply(Operation operation, Type type, void *out, const void *a,
                                            const void *b, const void *c) {
#define APPLY(T, Wide)                                                                  \
  case TYPE(T): {                                                                       \
    Wide x = *(T *)a, y = *(T *)b;                                                      \
    switch (operation) {                                                                \
    case ADD: *(T *)out = x + y; return;                                                \
    case MULTIPLY: *(T *)out = x * y; return;                                           \
    case DIVIDE: *(T *)out = *(T *)a / *(T *)b; return;                                 \
    case MULTIPLY_ADD: *(T *)out = x * y + *(T *)c; return;                             \
    }                                                                                   \
  }
#define APPLY_INTEGER(T) APPLY(T, u128)
#define APPLY_FLOAT(T) APPLY(T, T)
  switch (type) { EACH_INTEGER(APPLY_INTEGER) EACH_FLOAT(APPLY_FLOAT) }
}

Matrix *view(void *data, Type type, int rows, int columns, int stride) {
  long size = size_of(type);
  Matrix *m = malloc(sizeof *m);
  *m = (Matrix){data, type, rows, columns, .older = newest};
  m->row_step = ROW_MAJOR ? columns * size : size;
  m->column_step = ROW_MAJOR ? size : (stride == DENSE ? rows : stride) * size;
  return newest = m;
}

static Matrix *fresh(Type type, int rows, int columns) {
  Matrix *m = view(calloc(rows * columns, size_of(type)), type, rows, columns, DENSE);
  m->storage = m->data;
  return m;
}

void release_matrices(void) {
  while (newest) {
    Matrix *older = newest->older;
    free(newest->storage);
    free(newest);
    newest = older;
  }
}

static int is_scalar(Matrix *a) { return a->rows == 1 && a->columns == 1; }

static void *at(Matrix *a, int row, int column) {
  return is_scalar(a) ? a->data : a->data + row * a->row_step + column * a->column_step;
}

Matrix *subscript(Matrix *a, int row, int column) { return view(at(a, row, column), a->type, 1, 1, DENSE); }

Matrix *number(Type type, double value) { return cast(view(&value, TYPE(f64), 1, 1, DENSE), type); }

static Matrix *copy_into(Matrix *out, Matrix *a) {
  EACH_ELEMENT(out) memcpy(at(out, i, j), at(a, i, j), size_of(a->type));
  return out;
}

Matrix *copy(Matrix *a) { return copy_into(fresh(a->type, a->rows, a->columns), a); }

// The copy comes first because the two may overlap.
void assign(Matrix *target, Matrix *value) { copy_into(target, copy(value)); }

Matrix *transpose(Matrix *a) {
  Matrix *out = view(a->data, a->type, a->columns, a->rows, DENSE);
  out->row_step = a->column_step;
  out->column_step = a->row_step;
  return out;
}

Matrix *reshape(Matrix *a, int rows, int columns) { return view(copy(a)->data, a->type, rows, columns, DENSE); }

// Casts between floats and integers involve at most 64 bits, which f128 holds exactly.
Matrix *cast(Matrix *a, Type type) {
  Matrix *out = fresh(type, a->rows, a->columns);
  EACH_ELEMENT(out) {
    void *from = at(a, i, j), *to = at(out, i, j);
    if (is_float(type))
      set_float(type, to, is_float(a->type) ? get_float(a->type, from) : (f128)get_integer(a->type, from));
    else
      set_integer(type, to, is_float(a->type) ? (i128)get_float(a->type, from) : get_integer(a->type, from));
  }
  return out;
}

static Matrix *elementwise(Operation operation, Matrix *a, Matrix *b, Matrix *c) {
  Matrix *shape = is_scalar(a) ? b : a;
  Matrix *out = fresh(a->type, shape->rows, shape->columns);
  EACH_ELEMENT(out) apply(operation, a->type, at(out, i, j), at(a, i, j), at(b, i, j), c ? at(c, i, j) : 0);
  return out;
}

Matrix *negate(Matrix *a) { return multiply(a, number(a->type, -1)); }
Matrix *add(Matrix *a, Matrix *b) { return elementwise(ADD, a, b, 0); }
Matrix *multiply(Matrix *a, Matrix *b) { return elementwise(MULTIPLY, a, b, 0); }
Matrix *divide(Matrix *a, Matrix *b) { return elementwise(DIVIDE, a, b, 0); }
Matrix *multiply_add(Matrix *a, Matrix *b, Matrix *c) { return elementwise(MULTIPLY_ADD, a, b, c); }

Matrix *product(Matrix *a, Matrix *b) {
  Matrix *out = fresh(a->type, a->rows, b->columns);
  EACH_ELEMENT(out) {
    void *sum = at(out, i, j);
    REPEAT(k, a->columns) {
      u128 term;
      apply(MULTIPLY, a->type, &term, at(a, i, k), at(b, k, j), 0);
      apply(ADD, a->type, sum, sum, &term, 0);
    }
  }
  return out;
}
