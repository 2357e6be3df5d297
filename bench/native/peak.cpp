// Does MULTIPLY_ADDS multiply-adds on ELEMENT values, as fast as this instruction set can.

#if defined(__AVX512F__)
constexpr int VECTOR_BYTES = 64;
#elif defined(__AVX__)
constexpr int VECTOR_BYTES = 32;
#else
constexpr int VECTOR_BYTES = 16;
#endif

// Independent sums: more than latency times pipes, and fewer than there are registers.
#if defined(__aarch64__)
constexpr int SUMS = 24;
#else
constexpr int SUMS = 12;
#endif

using Vector = ELEMENT __attribute__((vector_size(VECTOR_BYTES)));
constexpr long PER_STEP = SUMS * VECTOR_BYTES / sizeof(ELEMENT);
static_assert(MULTIPLY_ADDS % PER_STEP == 0);

// Without the attribute, LLVM splits 512-bit vectors for Intel CPUs.
extern "C" __attribute__((min_vector_width(8 * VECTOR_BYTES))) void kernel(void *, void *const *) {
#pragma clang fp contract(fast) reassociate(off)
  // Volatile keeps the compiler from folding, merging or dropping the sums.
  volatile Vector opaque = Vector{} + ELEMENT(0.5);
  Vector factor = opaque, sums[SUMS];
  for (Vector &sum : sums)
    sum = opaque;
  for (long step = 0; step < MULTIPLY_ADDS / PER_STEP; step++) {
#pragma unroll
    for (Vector &sum : sums)
      sum = sum * factor + factor;
  }
  for (Vector &sum : sums)
    opaque = sum;
}
