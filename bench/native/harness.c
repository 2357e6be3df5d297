// Calls kernels that live in shared libraries. It is a process of its own, so that a kernel that
// crashes can be reported.
//
// usage: harness call|time SETS SET_BYTES OFFSET,... LIBRARY:SYMBOL... < operands
//
// Standard input holds SETS operand sets of SET_BYTES each. The offsets place the result and then
// each input in a set. `call` runs each library once on every set and writes the sets back out.
// `time` prints each library's best time for one call, in nanoseconds.
//
// SYMBOL is a Kernel. Code with another signature exports a Loop named SYMBOL_loop instead, so that
// it is not charged for an adapter's call.
#include <dlfcn.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { PAGE_BYTES = 4096, ROUNDS = 60 };
// Long beside a clock read, and short enough that some rounds escape every interrupt.
static const double ROUND_NS = 5e5;

typedef void Kernel(void *result, void *const *inputs);
typedef void Loop(void **first, void **end, size_t step, long passes);

typedef struct {
  Kernel *kernel;
  Loop *loop;
} Build;

typedef struct {
  size_t sets, operands_per_set, bytes;
  char *memory;
  void **addresses;
} Operands;

static _Noreturn void fail(const char *message) {
  fprintf(stderr, "%s\n", message);
  exit(1);
}

static Operands read_operands(size_t sets, size_t set_bytes, const char *offsets) {
  Operands operands = {.sets = sets, .operands_per_set = 1, .bytes = sets * set_bytes};
  for (const char *c = offsets; *c; c++)
    operands.operands_per_set += *c == ',';
  operands.memory = aligned_alloc(PAGE_BYTES, (operands.bytes / PAGE_BYTES + 1) * PAGE_BYTES);
  operands.addresses = calloc(sets * operands.operands_per_set, sizeof(void *));
  if (!operands.memory || !operands.addresses)
    fail("out of memory");
  if (fread(operands.memory, 1, operands.bytes, stdin) != operands.bytes)
    fail("too few operand bytes on standard input");

  for (size_t i = 0; i < operands.operands_per_set; i++) {
    char *end;
    size_t offset = strtoul(offsets, &end, 10);
    offsets = end + 1;
    for (size_t set = 0; set < sets; set++)
      operands.addresses[set * operands.operands_per_set + i] = operands.memory + set * set_bytes + offset;
  }
  return operands;
}

static Build load(char *path) {
  char *symbol = strrchr(path, ':'), loop[256];
  if (!symbol)
    fail("a library needs a symbol");
  *symbol++ = 0;
  snprintf(loop, sizeof loop, "%s_loop", symbol);
  void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
  if (!library)
    fail(dlerror());
  Build build = {(Kernel *)dlsym(library, symbol), (Loop *)dlsym(library, loop)};
  if (!build.kernel && !build.loop)
    fail(dlerror());
  return build;
}

static double now_ns(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return 1e9 * time.tv_sec + time.tv_nsec;
}

// Returns the nanoseconds of one pass over all sets. Never inlined, so every kernel gets the same loop.
__attribute__((noinline)) static double sweep(Build build, const Operands *operands, long passes) {
  size_t step = operands->operands_per_set;
  void **first = operands->addresses, **end = first + operands->sets * step;
  double start = now_ns();
  if (build.loop)
    build.loop(first, end, step, passes);
  else
    for (long pass = 0; pass < passes; pass++)
      for (void **set = first; set != end; set += step)
        build.kernel(set[0], set + 1);
  return (now_ns() - start) / passes;
}

// The kernels take turns, so that a change of clock speed or load meets all of them.
static void print_times(int count, const Build *kernels, const Operands *operands) {
  double best[count];
  for (int i = 0; i < count; i++)
    best[i] = sweep(kernels[i], operands, 1);
  for (int round = 0; round < ROUNDS; round++)
    for (int i = 0; i < count; i++)
      best[i] = fmin(best[i], sweep(kernels[i], operands, ceil(ROUND_NS / fmax(best[i], 1))));
  for (int i = 0; i < count; i++)
    printf("%f\n", best[i] / operands->sets);
}

int main(int argc, char **argv) {
  enum { FIRST_LIBRARY = 5 };
  if (argc <= FIRST_LIBRARY)
    fail("usage: harness call|time SETS SET_BYTES OFFSET,... LIBRARY:SYMBOL... < operands");
  Operands operands = read_operands(atol(argv[2]), atol(argv[3]), argv[4]);
  int count = argc - FIRST_LIBRARY;
  Build kernels[count];
  for (int i = 0; i < count; i++)
    kernels[i] = load(argv[FIRST_LIBRARY + i]);

  if (strcmp(argv[1], "time") == 0) {
    print_times(count, kernels, &operands);
  } else {
    for (int i = 0; i < count; i++)
      sweep(kernels[i], &operands, 1);
    fwrite(operands.memory, 1, operands.bytes, stdout);
  }
  return 0;
}
