//! The generated header, from C, C++, Eigen and Fortran.

use libtest_mimic::Trial;

use crate::checks::{fails, succeeds};

const COMPILE: &str = "matforge compile exported.mf -o k.o --header exported.h";
const WARNINGS: &str = "-Wall -Wextra -Wshadow -pedantic -Werror -isystem /usr/include/eigen3";

pub fn trials() -> Vec<Trial> {
    let eigen = format!("{COMPILE}; g++ -std=c++14 {WARNINGS} exported_eigen.cpp k.o -o program; ./program");
    let wrong_shape = format!("{COMPILE}; clang++ {WARNINGS} -fsyntax-only -DWRONG_SHAPE exported_eigen.cpp");
    let fortran = format!("{COMPILE}; gfortran -std=f2008 exported_main.f90 k.o -o program; ./program");
    // Two headers in one file, after system headers that define the parameters' names as macros.
    let awkward_names = format!(
        "{COMPILE}; matforge compile awkward_names.mf -o names.o --header names.h
         printf '#include <%s.h>\\n' complex errno stdio termios names exported >user.c
         gcc -std=gnu11 {WARNINGS} -I. -fsyntax-only user.c
         clang++ -std=gnu++20 {WARNINGS} -I. -fsyntax-only -include Eigen/Core -x c++ user.c"
    );
    vec![
        succeeds("header::eigen", eigen),
        fails("header::eigen_wrong_shape", wrong_shape, &["sandwich: in_P must be f64[3, 3]"]),
        succeeds("header::fortran", fortran),
        succeeds("header::awkward_names", awkward_names),
    ]
}
