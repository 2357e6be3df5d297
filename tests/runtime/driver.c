// Runs each version of each random function on the same data between unmapped pages, and compares memory.
#include "driver.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

typedef enum { SCALAR, MAGNITUDES, STOCK, PLUGIN, VERSIONS } Version;
static const char *const version_names[] = {"scalar loops", "magnitudes", "stock -O0", "plugin"};

// Each placement has its own data. The last also has special values, where the function allows them.
typedef enum { ENDS_AT_GUARD, STARTS_AT_GUARD, MISALIGNED, PLACEMENTS } Placement;
static const char *const placement_names[] = {"ending at a guard", "starting at a guard", "misaligned"};

// Fills the rest of a buffer's pages. As a float of any width it is a NaN, which taints sums that read it.
enum { CANARY = 0xff };

typedef struct {
  unsigned char *pages, *data;
  long page_bytes, data_bytes;
} Mapping;

static long page_size;

static u64 next_random(u64 *state) {
  u64 z = *state += 0x9e3779b97f4a7c15;
  z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9;
  z = (z ^ z >> 27) * 0x94d049bb133111eb;
  return z ^ z >> 31;
}

static Mapping map_buffer(const Buffer *buffer, Placement placement) {
  long size = size_of(buffer->type), bytes = buffer->length * size;
  long page_bytes = (bytes + size + page_size - 1) / page_size * page_size;
  unsigned char *guard = mmap(0, page_bytes + 2 * page_size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (guard == MAP_FAILED || mprotect(guard + page_size, page_bytes, PROT_READ | PROT_WRITE)) abort();
  unsigned char *pages = memset(guard + page_size, CANARY, page_bytes);
  long start = placement == ENDS_AT_GUARD ? page_bytes - bytes : placement == MISALIGNED ? size : 0;
  return (Mapping){pages, pages + start, page_bytes, bytes};
}

static void unmap_buffer(const Mapping *m) { munmap(m->pages - page_size, m->page_bytes + 2 * page_size); }

// Integers take any value. Floats use their whole significand and lie between 1/2 and 2 in magnitude.
static void fill(const Buffer *buffer, unsigned char *data, int with_special_values, u64 *state) {
  static const float special_values[] = {0.0f, -0.0f, __builtin_inff(), -__builtin_inff(), __builtin_nanf("")};
  int size = size_of(buffer->type);
  REPEAT(i, buffer->length) {
    u64 bits[2] = {next_random(state), next_random(state)};
    if (!is_float(buffer->type)) {
      memcpy(data + i * size, bits, size);
      continue;
    }
    f128 value = (0.5 + bits[0] * 0x1.7p-64) + (f128)(bits[1] * 0x1p-117);
    if (bits[1] & 1) value = -value;
    // About two to a buffer: with more, every result would be a NaN.
    if (with_special_values && next_random(state) % buffer->length < 2) value = special_values[bits[0] % 5];
    set_float(buffer->type, data + i * size, value);
  }
}

// Leaves NaNs where the callee will have its temporaries, so that reading an unwritten one shows.
__attribute__((noinline)) static void soil_stack(void) {
  char below[96 * 1024];
  memset(below, CANARY, sizeof below);
  __asm__ volatile("" : : "r"(below) : "memory");
}

static void run(const Case *c, Version version, Placement placement, Mapping *mappings) {
  u64 state = strtoull(c->seed, 0, 10) * PLACEMENTS + placement;
  computes_magnitudes = version == MAGNITUDES;
  REPEAT(b, c->buffer_count) {
    mappings[b] = map_buffer(&c->buffers[b], placement);
    fill(&c->buffers[b], mappings[b].data, c->takes_special_values && placement == MISALIGNED, &state);
  }
  void *p[MAX_OPERANDS];
  REPEAT(o, MAX_OPERANDS) {
    int b = c->operands[o].buffer;
    p[o] = mappings[b].data + c->operands[o].offset * size_of(c->buffers[b].type);
  }
  if (version == SCALAR || version == MAGNITUDES) {
    c->scalar(c->arguments, p);
    release_matrices();
    return;
  }
  soil_stack();
  (version == STOCK ? c->stock : c->plugin)(c->arguments, p[0], p[1], p[2], p[3], p[4], p[5], p[6], p[7], p[8],
                                            p[9], p[10], p[11], p[12], p[13], p[14], p[15]);
}

static int agrees(const Buffer *buffer, const void *got, const void *want, const void *magnitude) {
  if (!memcmp(got, want, size_of(buffer->type))) return 1;
  if (!is_float(buffer->type)) return 0;
  f128 x = get_float(buffer->type, got), y = get_float(buffer->type, want);
  if (x == y || (x != x && y != y)) return 1;
  return buffer->tolerance && (x > y ? x - y : y - x) <= buffer->tolerance * get_float(buffer->type, magnitude);
}

static void print_element(const char *label, Type type, const unsigned char *element) {
  printf(" %s 0x", label);
  for (int i = size_of(type); i--;) printf("%02x", element[i]);
  if (is_float(type)) printf(" (%.17g)", (double)get_float(type, element));
}

// Returns whether the buffers agree, and otherwise starts a line that says how they differ.
static int compare(const Buffer *buffer, const Mapping *got, const Mapping *want, const Mapping *magnitudes) {
  REPEAT(i, got->page_bytes) {
    long offset = got->pages + i - got->data;
    if ((offset < 0 || offset >= got->data_bytes) && got->pages[i] != CANARY) {
      printf("byte %ld, outside the operands, was written", offset);
      return 0;
    }
  }
  int size = size_of(buffer->type), wrong = 0;
  for (long at = 0; at < got->data_bytes; at += size) {
    if (agrees(buffer, got->data + at, want->data + at, magnitudes->data + at) || wrong++) continue;
    printf("element %ld", at / size);
    print_element("is", buffer->type, got->data + at);
    print_element("but should be", buffer->type, want->data + at);
  }
  if (wrong) printf("; %d of %d differ", wrong, buffer->length);
  return !wrong;
}

static int check(const Case *c, Placement placement) {
  int is_relaxed = 0, passed = 1;
  REPEAT(b, c->buffer_count) is_relaxed |= c->buffers[b].tolerance != 0;
  const int is_run[VERSIONS] = {[SCALAR] = 1, [MAGNITUDES] = is_relaxed, [STOCK] = !!c->stock, [PLUGIN] = 1};
  Mapping mappings[VERSIONS][MAX_OPERANDS];
  REPEAT(v, VERSIONS) if (is_run[v]) run(c, v, placement, mappings[v]);

  // Comparing the oracles with each other tells whose fault a difference is.
  static const Version pairs[][2] = {{STOCK, SCALAR}, {PLUGIN, SCALAR}, {PLUGIN, STOCK}};
  REPEAT(pair, 3) REPEAT(b, c->buffer_count) {
    Version got = pairs[pair][0], want = pairs[pair][1], scale = is_relaxed ? MAGNITUDES : SCALAR;
    if (!is_run[got] || !is_run[want]) continue;
    if (compare(&c->buffers[b], &mappings[got][b], &mappings[want][b], &mappings[scale][b])) continue;
    printf(" (seed %s, %s against %s, buffer %d, %s)\n", c->seed, version_names[got], version_names[want], b,
           placement_names[placement]);
    passed = 0;
  }
  REPEAT(v, VERSIONS) if (is_run[v]) REPEAT(b, c->buffer_count) unmap_buffer(&mappings[v][b]);
  return passed;
}

int main(void) {
  page_size = sysconf(_SC_PAGESIZE);
  for (const Case *const *c = cases; *c; c++)
    REPEAT(placement, PLACEMENTS) if (!check(*c, placement)) return 1;
  return 0;
}
