// Matrix operations as plain scalar loops: the oracle that shares nothing with any matrix lowering.
#pragma once
#include "elements.h"

#define EACH_INTEGER(X) X(i8) X(i16) X(i32) X(i64) X(i128) X(u8) X(u16) X(u32) X(u64) X(u128)
#define EACH_FLOAT(X) X(f16) X(bf16) X(f32) X(f64) X(f128)
#define TYPE(T) type_##T
#define ENUMERATOR(T) TYPE(T),
typedef enum { EACH_INTEGER(ENUMERATOR) EACH_FLOAT(ENUMERATOR) } Type;

static inline int is_float(Type type) { return type >= TYPE(f16); }
int size_of(Type type);
// Every float type converts to f128 exactly.
f128 get_float(Type type, const void *element);
void set_float(Type type, void *element, f128 value);

// While set, no float operation makes a negative value, so results are the scale of their rounding errors.
extern int computes_magnitudes;
// Frees every matrix.
void release_matrices(void);

// A view of elements. In elementwise operations a 1x1 matrix stands for a scalar.
typedef struct Matrix Matrix;
enum { DENSE = 0 };
Matrix *view(void *data, Type type, int rows, int columns, int stride);
Matrix *subscript(Matrix *a, int row, int column);
Matrix *number(Type type, double value);
Matrix *copy(Matrix *a);
void assign(Matrix *target, Matrix *value);

Matrix *transpose(Matrix *a);
Matrix *reshape(Matrix *a, int rows, int columns);
Matrix *cast(Matrix *a, Type type);
Matrix *negate(Matrix *a);
Matrix *add(Matrix *a, Matrix *b);
Matrix *multiply(Matrix *a, Matrix *b);
Matrix *divide(Matrix *a, Matrix *b);
// Fused if the target and -ffp-contract fuse it.
Matrix *multiply_add(Matrix *a, Matrix *b, Matrix *c);
// Sums in ascending order and never fuses.
Matrix *product(Matrix *a, Matrix *b);
