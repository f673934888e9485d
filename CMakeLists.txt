# Under scikit-build-core this builds the Python extension. Otherwise it builds the core and its C
# tests, for sanitizers and cross-compilers (see tests/core/run).
cmake_minimum_required(VERSION 3.26...4.0)
project(thetalink LANGUAGES C)

set(CMAKE_C_STANDARD 11)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)

if(NOT CMAKE_C_COMPILER_ID MATCHES "GNU|Clang|IntelLLVM")
  message(FATAL_ERROR "thetalink needs GCC or Clang, for their vector types. On Windows, add "
                      "\"C++ Clang tools for Windows\" in the Visual Studio Installer.")
endif()

# clang-cl accepts GCC-style options only with the prefix /clang:.
function(add_options target scope)
  if(MSVC)
    list(TRANSFORM ARGN PREPEND /clang:)
  endif()
  target_compile_options(${target} ${scope} ${ARGN})
endfunction()

# Fused multiply-adds would round differently from SciPy and between CPUs. The other two flags
# change no value; they allow square roots and conditional expressions to be vectorized.
add_library(core_flags INTERFACE)
target_include_directories(core_flags INTERFACE csrc)
add_options(core_flags INTERFACE -ffp-contract=off -fno-math-errno -fno-trapping-math)
set(warnings -Wall -Wextra -Wshadow -Wconversion -Wno-missing-field-initializers)
if(MINGW OR CMAKE_C_COMPILER_ID MATCHES Clang)
  list(APPEND warnings -Wno-float-conversion) # triggered by MinGW's isnan, and by `if (x)` in Clang
endif()

file(GLOB_RECURSE core_sources CONFIGURE_DEPENDS csrc/*.c)
list(FILTER core_sources EXCLUDE REGEX "/csrc/kernel/generic/") # see add_kernels
add_library(core STATIC ${core_sources})
target_link_libraries(core PUBLIC core_flags)
add_options(core PRIVATE ${warnings})
if(NOT WIN32)
  find_package(Threads REQUIRED)
  target_link_libraries(core PUBLIC Threads::Threads m)
endif()

# Compiles the kernel set `isa` with the remaining arguments as flags. The flags must match the CPU
# features that csrc/kernel/dispatch.c tests.
function(add_kernels isa)
  add_library(kernels_${isa} OBJECT csrc/kernel/generic/table.c)
  target_link_libraries(kernels_${isa} PRIVATE core_flags)
  target_compile_definitions(kernels_${isa} PRIVATE TL_ISA=${isa})
  add_options(kernels_${isa} PRIVATE ${warnings} ${ARGN})
  target_sources(core PRIVATE $<TARGET_OBJECTS:kernels_${isa}>)
endfunction()

include(CheckSymbolExists)
check_symbol_exists(__x86_64__ "" targets_x86_64)
if(targets_x86_64)
  set(avx2 -mavx2 -mpopcnt -mbmi -mbmi2)
  if(WIN32 AND CMAKE_C_COMPILER_ID STREQUAL GNU)
    # On Windows, GCC spills vector registers with aligned moves but does not align the stack.
    list(APPEND avx2 -Wa,-muse-unaligned-vector-move)
  endif()
  add_kernels(baseline)
  add_kernels(avx2 ${avx2})
  add_kernels(avx512 ${avx2} -mavx512f -mavx512bw -mavx512dq -mavx512vl -mavx512vpopcntdq
              -mprefer-vector-width=512)
else()
  add_kernels(neon)
endif()

if(SKBUILD)
  find_package(Python REQUIRED COMPONENTS Interpreter Development.Module ${SKBUILD_SABI_COMPONENT})
  include(UseCython)
  cython_transpile(src/thetalink/_core.pyx LANGUAGE C OUTPUT_VARIABLE binding)
  if(SKBUILD_SABI_VERSION)
    set(stable_abi USE_SABI ${SKBUILD_SABI_VERSION})
  endif()
  python_add_library(_core MODULE ${binding} WITH_SOABI ${stable_abi})
  target_link_libraries(_core PRIVATE core)
  install(TARGETS _core DESTINATION thetalink)
else()
  file(GLOB test_sources CONFIGURE_DEPENDS tests/core/*.c)
  add_executable(core_test ${test_sources})
  target_link_libraries(core_test PRIVATE core)
  add_options(core_test PRIVATE ${warnings})
endif()
