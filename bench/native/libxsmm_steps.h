// The steps from which the libxsmm peer composes a kernel. Matrices are dense and column-major.
#include <libxsmm.h>

// Generated when the library is loaded, so that no call pays for the dispatch.
template <class T, int Rows, int Columns, int Depth, bool RightTransposed>
static const libxsmm_mmfunction<T> multiply(
    RightTransposed ? LIBXSMM_GEMM_FLAG_TRANS_B : LIBXSMM_GEMM_FLAG_NONE, Rows, Columns, Depth,
    /*lda=*/Rows, /*ldb=*/RightTransposed ? Columns : Depth, /*ldc=*/Rows, /*alpha=*/T(1), /*beta=*/T(0),
    LIBXSMM_PREFETCH_NONE);

// Clang's shuffles beat a call on small matrices, but take minutes to compile on large ones.
template <int Rows, int Columns, class T> static inline void transpose(const T *from, T *to) {
  if constexpr (Rows * Columns < LARGE_ELEMENTS) {
    using From = T __attribute__((matrix_type(Rows, Columns)));
    using To = T __attribute__((matrix_type(Columns, Rows)));
    *reinterpret_cast<To *>(to) = __builtin_matrix_transpose(*reinterpret_cast<const From *>(from));
  } else {
    libxsmm_otrans(to, from, sizeof(T), Rows, Columns, Rows, Columns);
  }
}
