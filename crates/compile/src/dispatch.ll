; Finds what the CPU and the operating system support: 0 for x86-64, 1 for x86-64-v3, 2 for x86-64-v4,
; and 3 for that with VNNI and BF16.
; LLVM may use any feature of a level, so all of them are checked.

%registers = type { i32, i32, i32, i32 }

define internal %registers @matforge.cpuid(i32 %leaf, i32 %subleaf) nounwind {
  %eax_to_edx = call %registers asm sideeffect "cpuid", "={ax},={bx},={cx},={dx},{ax},{cx}"(i32 %leaf, i32 %subleaf)
  ret %registers %eax_to_edx
}

define internal i1 @matforge.has_all(i32 %word, i32 %bits) nounwind {
  %present = and i32 %word, %bits
  %all = icmp eq i32 %present, %bits
  ret i1 %all
}

define internal i32 @matforge.level() nounwind {
  %leaf0 = call %registers @matforge.cpuid(i32 0, i32 0)
  %last_leaf = extractvalue %registers %leaf0, 0
  %has_leaf7 = icmp uge i32 %last_leaf, 7
  %leaf1 = call %registers @matforge.cpuid(i32 1, i32 0)
  %leaf1.ecx = extractvalue %registers %leaf1, 2
  ; SSE3, SSSE3, FMA, CMPXCHG16B, SSE4.1, SSE4.2, MOVBE, POPCNT, XSAVE, OSXSAVE, AVX, F16C
  %has_avx = call i1 @matforge.has_all(i32 %leaf1.ecx, i32 u0x3CD83201)
  %may_ask = and i1 %has_leaf7, %has_avx
  br i1 %may_ask, label %ask, label %baseline

baseline:
  ret i32 0

ask:
  %xcr0.halves = call { i32, i32 } asm sideeffect "xgetbv", "={ax},={dx},{cx}"(i32 0)
  %xcr0 = extractvalue { i32, i32 } %xcr0.halves, 0
  %leaf7 = call %registers @matforge.cpuid(i32 7, i32 0)
  %leaf7.ebx = extractvalue %registers %leaf7, 1
  %extended = call %registers @matforge.cpuid(i32 u0x80000001, i32 0)
  %extended.ecx = extractvalue %registers %extended, 2

  ; The system saves the XMM and YMM registers.
  %saves_ymm = call i1 @matforge.has_all(i32 %xcr0, i32 u0x06)
  ; BMI1, AVX2, BMI2
  %has_avx2 = call i1 @matforge.has_all(i32 %leaf7.ebx, i32 u0x00000128)
  ; LAHF, LZCNT
  %has_lzcnt = call i1 @matforge.has_all(i32 %extended.ecx, i32 u0x00000021)
  %has_v3 = and i1 %has_avx2, %has_lzcnt
  %runs_v3 = and i1 %has_v3, %saves_ymm

  ; The system saves the mask and ZMM registers.
  %saves_zmm = call i1 @matforge.has_all(i32 %xcr0, i32 u0xE0)
  ; AVX-512 F, DQ, CD, BW, VL
  %has_v4 = call i1 @matforge.has_all(i32 %leaf7.ebx, i32 u0xD0030000)
  %runs_v4 = and i1 %has_v4, %saves_zmm

  ; AVX-512 VNNI and BF16. A subleaf that does not exist reads as zeros.
  %leaf7.ecx = extractvalue %registers %leaf7, 2
  %has_vnni = call i1 @matforge.has_all(i32 %leaf7.ecx, i32 u0x00000800)
  %subleaf1 = call %registers @matforge.cpuid(i32 7, i32 1)
  %subleaf1.eax = extractvalue %registers %subleaf1, 0
  %has_bf16 = call i1 @matforge.has_all(i32 %subleaf1.eax, i32 u0x00000020)
  %has_dots = and i1 %has_vnni, %has_bf16

  %widest = select i1 %has_dots, i32 3, i32 2
  %wide = select i1 %runs_v4, i32 %widest, i32 1
  %level = select i1 %runs_v3, i32 %wide, i32 0
  ret i32 %level
}
