// The element types of random functions. No system header, so this compiles for any target.
#pragma once

typedef signed char i8;
typedef short i16;
typedef int i32;
typedef long long i64;
typedef __int128 i128;
typedef unsigned char u8;
typedef unsigned short u16;
typedef unsigned u32;
typedef unsigned long long u64;
typedef unsigned __int128 u128;
typedef _Float16 f16;
typedef __bf16 bf16;
typedef float f32;
typedef double f64;
#ifdef __aarch64__
typedef long double f128;
#else
typedef __float128 f128;
#endif

#define REPEAT(i, count) for (int i = 0; i < (count); i++)
