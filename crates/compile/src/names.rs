//! Refuses function names that C cannot export.

use std::collections::HashSet;

use matforge_ir::{Error, Function, Result};

const KEYWORDS: &str = "\
    alignas alignof and and_eq asm auto bitand bitor bool break case catch char char8_t char16_t char32_t \
    class co_await co_return co_yield compl concept const const_cast consteval constexpr constinit continue \
    decltype default delete do double dynamic_cast else enum explicit export extern false float for friend \
    goto if inline int long mutable namespace new noexcept not not_eq nullptr operator or or_eq private \
    protected public register reinterpret_cast requires restrict return short signed sizeof static \
    static_assert static_cast struct switch template this thread_local throw true try typedef typeid \
    typename typeof typeof_unqual union unsigned using virtual void volatile wchar_t while xor xor_eq";

/// Macros, variables and namespaces that compilers and the usual headers define.
const PREDEFINED: &str = "\
    Eigen EOF FILE I INFINITY NAN NULL assert complex environ errno imaginary linux main offsetof std \
    stderr stdin stdout unix";

/// An object that defined one of these would replace it for the whole program.
const LIBRARY: &str = "\
    abort abs accept access alarm aligned_alloc alloca atexit atof atoi atol bcmp bind brk bsearch bzero \
    calloc clock close connect div dup exit fclose fflush fgetc fgets fopen fork fprintf fputc fputs fread \
    free fscanf fseek ftell fwrite getc getchar getenv index ioctl isfinite isinf isnan kill labs ldiv link \
    listen llabs longjmp malloc memchr memcmp memcpy memmove memset mmap munmap open pause perror pipe poll \
    posix_memalign printf putc putchar puts qsort raise rand random read realloc recv remove rename rewind \
    scanf select send setjmp signal signbit sleep snprintf socket sprintf srand sscanf stat strcat strchr \
    strcmp strcpy strdup strlen strncmp strncpy strstr strtod strtol sync system time times truncate \
    unlink wait write";

/// Each also exists with the suffixes `f` and `l`.
const MATHEMATICS: &str = "\
    acos acosh asin asinh atan atan2 atanh cabs carg cbrt ceil cexp cimag clog conj copysign cos cosh cpow \
    creal csqrt erf erfc exp exp10 exp2 expm1 fabs fdim finite floor fma fmax fmin fmod frexp gamma hypot \
    ilogb j0 j1 jn ldexp lgamma llrint llround log log10 log1p log2 logb lrint lround modf nan nearbyint \
    nextafter pow remainder remquo rint round scalbn sin sincos sinh sqrt tan tanh tgamma trunc y0 y1 yn";

/// The types of `<stdint.h>` and `<stddef.h>` start with one of these and end in `_t`.
const TYPE_STEMS: [&str; 4] = ["int", "uint", "size", "ptrdiff"];

/// Refuses functions whose names a C program cannot use.
pub fn check(functions: &[Function]) -> Result<()> {
    let mut seen = HashSet::new();
    for Function { name, mlir, .. } in functions {
        let exported = if mlir.is_some() { exportable(name) } else { name.clone() };
        let is_spelt = name.chars().all(|letter| letter.is_ascii_alphanumeric() || "_.$-".contains(letter));
        let reason = objection(if is_spelt { &exported } else { name });
        if let Some(reason) = reason.or((!seen.insert(exported)).then_some("is used twice")) {
            let name = name.escape_debug();
            return Err(Error::Invalid(format!(
                "function `{name}` cannot be exported to C: its name {reason}; rename it"
            )));
        }
    }
    Ok(())
}

/// The C name of an MLIR function. Its producer chose its name, and often chose `main`.
pub(crate) fn exportable(name: &str) -> String {
    match objection(name) {
        Some(_) => format!("mlir_{}", name.replace(|letter: char| !letter.is_ascii_alphanumeric(), "_")),
        None => name.to_owned(),
    }
}

pub(crate) fn is_identifier(name: &str) -> bool {
    name.starts_with(|first: char| !first.is_ascii_digit())
        && name.chars().all(|letter| letter.is_ascii_alphanumeric() || letter == '_')
}

fn objection(name: &str) -> Option<&'static str> {
    let lists = |words: &str, name: &str| words.split(' ').any(|word| word == name);
    let is_mathematics = lists(MATHEMATICS, name)
        || name.strip_suffix(['f', 'l']).is_some_and(|stem| lists(MATHEMATICS, stem));
    let is_type = name.ends_with("_t") && TYPE_STEMS.iter().any(|stem| is_type_name(name, stem));
    Some(if !is_identifier(name) {
        "is not an ASCII identifier"
    } else if lists(KEYWORDS, name) {
        "is a keyword of C or C++"
    } else if lists(LIBRARY, name) || is_mathematics {
        "belongs to the C library"
    } else if lists(PREDEFINED, name) || is_type {
        "already has a meaning in C or C++"
    } else if name.starts_with('_') {
        "starts with an underscore, which C reserves"
    } else if name.to_ascii_lowercase().starts_with("matforge") {
        "starts with `matforge`, which the header reserves"
    } else {
        return None;
    })
}

/// True for `int64_t` and `int_fast8_t`, but not for `integrate_t`.
fn is_type_name(name: &str, stem: &str) -> bool {
    name.strip_prefix(stem).is_some_and(|rest| {
        rest.starts_with(|first: char| first.is_ascii_digit() || first == '_')
            || ["ptr_t", "max_t"].contains(&rest)
    })
}
