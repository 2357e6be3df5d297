# cmake -B build -DCMAKE_PREFIX_PATH=<matforge's prefix> && cmake --build build && build/track_eigen
cmake_minimum_required(VERSION 3.20)
project(tracker CXX)

find_package(matforge 0.1 REQUIRED)
find_package(Eigen3 REQUIRED NO_MODULE)

add_executable(track_eigen track_eigen.cpp)
target_compile_features(track_eigen PRIVATE cxx_std_17)
target_link_libraries(track_eigen PRIVATE Eigen3::Eigen)
matforge_add_kernels(track_eigen kalman.mf)
