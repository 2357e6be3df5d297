# matforge's CMake package. It finds its files from its own place, so an installed tree can be moved.
#
#   matforge_add_kernels(<target> <file.mf>... [STRICT] [CPU <name>] [TRIPLE <triple>])
#   matforge_enable_plugin(<target>)

if(CMAKE_VERSION VERSION_LESS 3.20)
  set(matforge_FOUND FALSE)
  set(matforge_NOT_FOUND_MESSAGE "matforge needs CMake 3.20 or later")
  return()
endif()

cmake_policy(PUSH)
cmake_policy(VERSION 3.20)

# Where /lib is a link to /usr/lib, CMake may have come through the link.
file(REAL_PATH "${CMAKE_CURRENT_LIST_DIR}" _matforge_prefix)
get_filename_component(_matforge_prefix "${_matforge_prefix}/../../.." ABSOLUTE)
set(MATFORGE_EXECUTABLE "${_matforge_prefix}/bin/matforge" CACHE INTERNAL "")
set(MATFORGE_PLUGIN "${_matforge_prefix}/lib/libmatforge_plugin.so" CACHE INTERNAL "")
unset(_matforge_prefix)

# Compiles each NAME.mf into the target. The target, and those that link it, can include NAME.h.
function(matforge_add_kernels target)
  cmake_parse_arguments(PARSE_ARGV 1 ARG "STRICT" "CPU;TRIPLE" "")
  if(NOT ARG_UNPARSED_ARGUMENTS OR ARG_KEYWORDS_MISSING_VALUES)
    message(FATAL_ERROR "usage: matforge_add_kernels(<target> <file.mf>... [STRICT] [CPU <name>] [TRIPLE <triple>])")
  endif()
  get_target_property(home ${target} BINARY_DIR)
  if(NOT home STREQUAL CMAKE_CURRENT_BINARY_DIR)
    message(FATAL_ERROR "call matforge_add_kernels(${target}) in the directory that defines ${target}")
  endif()

  if(CMAKE_CROSSCOMPILING AND NOT ARG_TRIPLE)
    if(NOT CMAKE_SYSTEM_NAME STREQUAL "Linux")
      message(FATAL_ERROR "matforge_add_kernels needs a TRIPLE to cross-compile for ${CMAKE_SYSTEM_NAME}")
    endif()
    set(ARG_TRIPLE "${CMAKE_SYSTEM_PROCESSOR}-unknown-linux-gnu")
  endif()
  set(options "")
  if(ARG_STRICT)
    list(APPEND options --strict)
  endif()
  if(ARG_CPU)
    list(APPEND options --target "${ARG_CPU}")
  endif()
  if(ARG_TRIPLE)
    list(APPEND options --triple "${ARG_TRIPLE}")
  endif()

  set(directory "${CMAKE_CURRENT_BINARY_DIR}/matforge/${target}")
  foreach(source IN LISTS ARG_UNPARSED_ARGUMENTS)
    get_filename_component(source "${source}" ABSOLUTE)
    get_filename_component(name "${source}" NAME_WLE)
    set(object "${directory}/${name}.o")
    set(header "${directory}/${name}.h")
    add_custom_command(
      OUTPUT "${object}" "${header}"
      COMMAND "${CMAKE_COMMAND}" -E make_directory "${directory}"
      COMMAND "${MATFORGE_EXECUTABLE}" compile "${source}" -o "${object}" --header "${header}" ${options}
      DEPENDS "${source}" "${MATFORGE_EXECUTABLE}"
      COMMENT "Compiling kernels ${name}"
      VERBATIM)
    target_sources(${target} PRIVATE "${object}" "${header}")
  endforeach()

  # CMake picks the linker by the languages of the sources, and a target may have only kernels.
  if(CMAKE_C_COMPILER_LOADED OR CMAKE_CXX_COMPILER_LOADED)
    set(anchor "${directory}/link_language.cpp")
    if(CMAKE_C_COMPILER_LOADED)
      set(anchor "${directory}/link_language.c")
    endif()
    file(CONFIGURE OUTPUT "${anchor}" CONTENT "typedef int matforge_not_empty;\n")
    target_sources(${target} PRIVATE "${anchor}")
  endif()
  target_include_directories(${target} PUBLIC "$<BUILD_INTERFACE:${directory}>")
endfunction()

# Compiles the target's C and C++ with Clang's matrix types, lowered by matforge.
function(matforge_enable_plugin target)
  set(languages "")
  foreach(language C CXX)
    if(CMAKE_${language}_COMPILER_ID STREQUAL "Clang" AND CMAKE_${language}_COMPILER_VERSION MATCHES "^22\\.")
      list(APPEND languages ${language})
    endif()
  endforeach()
  if(NOT languages)
    message(FATAL_ERROR "matforge's plugin needs Clang 22: configure a new build directory with "
                        "-DCMAKE_C_COMPILER=clang-22 -DCMAKE_CXX_COMPILER=clang++-22")
  endif()
  foreach(language IN LISTS languages)
    target_compile_options(${target} PRIVATE
      "$<$<COMPILE_LANGUAGE:${language}>:-fenable-matrix>"
      "$<$<COMPILE_LANGUAGE:${language}>:-fpass-plugin=${MATFORGE_PLUGIN}>")
  endforeach()
endfunction()

cmake_policy(POP)
