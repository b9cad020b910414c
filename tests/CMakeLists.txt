# Builds the tests and their stand-ins, and registers the tests with CTest. labels.cmake sorts them into tiers.
pkg_check_modules(CMOCKA REQUIRED IMPORTED_TARGET cmocka)
find_package(Python3 3.10 REQUIRED COMPONENTS Interpreter)

set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}")
set(programs "${PROJECT_BINARY_DIR}/bin")
if(CMAKE_CROSSCOMPILING_EMULATOR)
  include(arm64/wrappers.cmake)
endif()
set(environment "TOKPACE_BIN=${programs}" "TOKPACE_SHARED=${PROJECT_SOURCE_DIR}/../shared"
                "PYTHONPATH=${CMAKE_CURRENT_SOURCE_DIR}" PYTHONDONTWRITEBYTECODE=1 TOKPACE_PROFILE=never)

if(TOKPACE_SANITIZE MATCHES "thread")
  # By default a race only changes the exit status, which nobody reads for a server that its test kills.
  list(APPEND environment TSAN_OPTIONS=halt_on_error=1)
endif()

# A TEST that RUN_TESTS does not list is an unused function, and would otherwise never run.
add_compile_options(-Werror=unused-function)

add_library(test_support STATIC support/support.c)
target_link_libraries(test_support PUBLIC common PkgConfig::CMOCKA)

add_library(test_simulation STATIC support/simulation.c support/replay.c support/history.c support/races.c
            support/false_steps.c)
target_compile_definitions(test_simulation PUBLIC "TOKPACE_SOURCE=\"${PROJECT_SOURCE_DIR}\"")
target_link_libraries(test_simulation PUBLIC test_support harness)

# Every FOLDER/test_NAME.c or .py is the test FOLDER.NAME. A test that cannot run on this machine exits with 77.
file(GLOB_RECURSE test_files CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" test_*.py test_*.c)
list(FILTER test_files EXCLUDE REGEX "^reference/")
if(NOT CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  list(FILTER test_files EXCLUDE REGEX "avx")
endif()
if(APPLE)
  # These tests read made-up /proc and /sys folders, or ELF files.
  list(FILTER test_files EXCLUDE REGEX "test_(host|sources|symbols)\\.c$")
endif()
foreach(file IN LISTS test_files)
  string(REGEX REPLACE "test_(.*)\\.(c|py)$" "\\1" name "${file}")
  string(REPLACE "/" "." name "${name}")
  if(file MATCHES "\\.py$")
    # With --verbose, unittest prints the reason for each skip, which support/skips.py reads.
    add_test(NAME ${name} COMMAND "${Python3_EXECUTABLE}" "${CMAKE_CURRENT_SOURCE_DIR}/${file}" --verbose)
  else()
    add_executable(${name} ${file})
    target_link_libraries(${name} test_support)
    add_test(NAME ${name} COMMAND ${name})
    if(file MATCHES "^engine/")
      target_link_libraries(${name} engine)
    else()
      target_link_libraries(${name} test_simulation)
    endif()
  endif()
  set_tests_properties(${name} PROPERTIES SKIP_RETURN_CODE 77 TIMEOUT 900
                       ENVIRONMENT "${environment};TOKPACE_LOCK=${CMAKE_CURRENT_BINARY_DIR}/locks/${name}")
endforeach()

if(TARGET engine.avx512_emulated)
  target_include_directories(engine.avx512_emulated BEFORE PRIVATE engine/emulated)
  target_compile_options(engine.avx512_emulated PRIVATE -O1 -Wno-psabi)
endif()

# A second build of the CUDA module, against a stand-in for the CUDA runtime that runs the kernels on the CPU.
enable_language(CXX)
file(GLOB cuda_on_cpu CONFIGURE_DEPENDS engine/cuda_on_cpu/*.cpp)
add_library(cuda-on-cpu MODULE ${cuda_on_cpu})
target_include_directories(cuda-on-cpu BEFORE PRIVATE engine/cuda_on_cpu "${cuda_unit_folder}")
target_compile_features(cuda-on-cpu PRIVATE cxx_std_17)
target_compile_options(cuda-on-cpu PRIVATE -O2 -fno-strict-aliasing -fvisibility=hidden)
set_target_properties(cuda-on-cpu PROPERTIES LIBRARY_OUTPUT_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}")
add_dependencies(engine.cuda_forward cuda-on-cpu)
target_compile_definitions(engine.cuda_forward PRIVATE "CUDA_ON_CPU=\"$<TARGET_FILE:cuda-on-cpu>\"")

# Two stand-ins for NVIDIA's NVML library, as a new and an old driver have it. They need nvml.h, which some CUDA
# toolkits include and `./dev peers` installs.
file(GLOB packaged_headers "${PROJECT_SOURCE_DIR}/build/peers/python/lib/*/site-packages/nvidia/*/include")
find_path(NVML_HEADERS nvml.h HINTS ${packaged_headers} PATHS /usr/local/cuda/include)
foreach(driver IN ITEMS new old)
  if(NVML_HEADERS)
    add_library(nvml-${driver} MODULE harness/telemetry/nvml_stand_in/library.c harness/telemetry/nvml_stand_in/layout.c)
    target_include_directories(nvml-${driver} SYSTEM PRIVATE "${NVML_HEADERS}")
    target_compile_definitions(nvml-${driver} PRIVATE $<$<STREQUAL:${driver},old>:OLD_DRIVER>)
    target_link_libraries(nvml-${driver} PkgConfig::BASE)
    set_target_properties(nvml-${driver} PROPERTIES OUTPUT_NAME nvidia-ml SUFFIX .so.1
                          LIBRARY_OUTPUT_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}/nvml-${driver}")
  endif()
endforeach()

# A stand-in for CUDA's driver and CUPTI, and an engine that runs on it.
if(TARGET cupti_options)
  add_library(cuda-stand-in SHARED harness/profile/cuda_stand_in/library.c)
  target_link_libraries(cuda-stand-in cupti_options)
  add_executable(cuda-stand-in-engine harness/profile/cuda_stand_in/engine.c)
  target_link_libraries(cuda-stand-in-engine cuda-stand-in)
  add_dependencies(cuda-stand-in-engine tokpace-cupti)
  set_target_properties(cuda-stand-in PROPERTIES OUTPUT_NAME cuda SUFFIX .so.1 LIBRARY_OUTPUT_DIRECTORY cuda-stand-in)
  set_target_properties(cuda-stand-in-engine PROPERTIES OUTPUT_NAME engine RUNTIME_OUTPUT_DIRECTORY cuda-stand-in)
endif()

# The benchmarks' programs.
add_executable(replay bench/replay_main.c)
target_link_libraries(replay test_simulation)
add_executable(false-steps bench/false_steps_main.c)
target_link_libraries(false-steps test_simulation)
add_executable(mock-streams bench/mock_streams.c)
target_link_libraries(mock-streams common)
add_executable(vocab-model bench/vocab_model.c)
target_link_libraries(vocab-model common)
# Apple's linker has no --wrap.
if(NOT APPLE)
  add_executable(planted-engine bench/planted.c bench/planted_faults.c)
  target_link_libraries(planted-engine engine_commands)
  target_link_options(planted-engine PRIVATE LINKER:--wrap=backend_forward,--wrap=engine_run,--wrap=generation_pick
                      LINKER:--wrap=generations_step,--wrap=prefix_cache_claim
                      LINKER:--wrap=generation_next,--wrap=generation_continues,--wrap=generation_describe)
  add_library(extra-work MODULE bench/extra_work.c)
  target_link_libraries(extra-work ${CMAKE_DL_LIBS})
  add_library(bench-as-driver MODULE bench/bench_as_driver.c)
  target_link_libraries(bench-as-driver PkgConfig::BASE ${CMAKE_DL_LIBS})
  set_target_properties(extra-work bench-as-driver PROPERTIES LIBRARY_OUTPUT_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}")
endif()

add_subdirectory(fuzz)
include(labels.cmake)
