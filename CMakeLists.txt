# Builds the two programs, tokpace and tokpace-engine, from three static libraries: common, engine and harness.
# A new C file in one of their folders is found without an edit here.
cmake_minimum_required(VERSION 3.21)
project(tokpace VERSION 0.1.0 LANGUAGES C)

option(TOKPACE_TESTS "Build the tests, which need cmocka and Python 3" OFF)
option(TOKPACE_WERROR "Treat warnings in the product as errors" OFF)
set(TOKPACE_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined")

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
set(CMAKE_C_STANDARD 17)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bin")
include_directories("${PROJECT_SOURCE_DIR}")
include(cmake/platform.cmake)
# The compiler may not fuse a multiplication with an addition, since that rounds differently on each processor.
# Quantised and synthetic model files then have the same bytes on every machine.
add_compile_options(-ffp-contract=off -fno-math-errno)
if(TOKPACE_SANITIZE)
  # Instrumented code takes much longer to compile at -O3, and a sanitizer's report needs only line numbers.
  add_compile_options(-O1 -g1 -fsanitize=${TOKPACE_SANITIZE} -fno-sanitize-recover=all)
  add_link_options(-fsanitize=${TOKPACE_SANITIZE})
endif()

find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(BASE REQUIRED IMPORTED_TARGET libcjson libcrypto libcurl libxxhash libutf8proc libpcre2-8)
pkg_check_modules(MICROHTTPD REQUIRED IMPORTED_TARGET libmicrohttpd>=0.9.74)
pkg_check_modules(SQLITE REQUIRED IMPORTED_TARGET sqlite3)
pkg_check_modules(PNG REQUIRED IMPORTED_TARGET libpng>=1.6.22)
# libcsv comes with no pkg-config file.
find_path(CSV_HEADERS csv.h REQUIRED)
find_library(CSV_LIBRARY csv REQUIRED)
add_library(libcsv UNKNOWN IMPORTED)
set_target_properties(libcsv PROPERTIES IMPORTED_LOCATION "${CSV_LIBRARY}" INTERFACE_INCLUDE_DIRECTORIES "${CSV_HEADERS}")
# Profiles need Linux. libdw unwinds stacks and reads symbols, and libiberty demangles C++ and Rust.
add_library(profiling INTERFACE)
if(NOT APPLE)
  pkg_check_modules(ELFUTILS REQUIRED IMPORTED_TARGET libdw libelf)
  find_path(IBERTY_HEADERS demangle.h PATH_SUFFIXES libiberty REQUIRED)
  find_library(IBERTY_LIBRARY iberty REQUIRED)
  set_source_files_properties(harness/profile/demangle_linux.c PROPERTIES COMPILE_OPTIONS "-idirafter;${IBERTY_HEADERS}")
  target_link_libraries(profiling INTERFACE PkgConfig::ELFUTILS)
endif()

set(warnings -Wall -Wextra -Wconversion -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wvla
             $<$<BOOL:${TOKPACE_WERROR}>:-Werror>)

# Adds to a target every C file under FOLDERS, leaving out the folder EXCEPT, and links the target with USES.
function(product_sources target)
  cmake_parse_arguments(ARG "" "EXCEPT" "FOLDERS;USES" ${ARGN})
  list(TRANSFORM ARG_FOLDERS APPEND "/*.c")
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${ARG_FOLDERS})
  if(ARG_EXCEPT)
    list(FILTER sources EXCLUDE REGEX "/${ARG_EXCEPT}/[^/]*$")
  endif()
  keep_for_platform(sources)
  target_sources(${target} PRIVATE ${sources})
  target_compile_options(${target} PRIVATE ${warnings})
  target_link_libraries(${target} PUBLIC ${ARG_USES})
endfunction()

# A generated C file tells the programs which version and commit they were built from.
set(version_c "${PROJECT_BINARY_DIR}/version.c")
add_custom_target(version BYPRODUCTS "${version_c}" VERBATIM
  COMMAND "${CMAKE_COMMAND}" "-DSOURCE=${PROJECT_SOURCE_DIR}" "-DOUTPUT=${version_c}"
          "-DVERSION=${PROJECT_VERSION}" "-DTYPE=${CMAKE_BUILD_TYPE}" -P "${PROJECT_SOURCE_DIR}/cmake/version.cmake")

# Another holds the data files that tokpace carries inside itself; see common/embedded/embedded.h.
set(embedded_c "${PROJECT_BINARY_DIR}/embedded_files.c")
file(GLOB_RECURSE embedded_files CONFIGURE_DEPENDS RELATIVE "${PROJECT_SOURCE_DIR}"
     common/*.sh suites/*.sh suites/*.ini suites/text/* ci/*.yml results/*.sql reports/*.css reports/*.js
     harness/*.sh harness/*.ini examples/drivers/mistralrs_driver.py)
list(JOIN embedded_files "," embedded_names)
add_custom_command(OUTPUT "${embedded_c}" DEPENDS ${embedded_files} cmake/embed.cmake VERBATIM
  COMMAND "${CMAKE_COMMAND}" "-DSOURCE=${PROJECT_SOURCE_DIR}" "-DFILES=${embedded_names}" "-DOUTPUT=${embedded_c}"
          -P "${PROJECT_SOURCE_DIR}/cmake/embed.cmake")

add_library(common STATIC "${version_c}" "${embedded_c}")
add_dependencies(common version)
product_sources(common FOLDERS common USES PkgConfig::BASE libcsv Threads::Threads m)
# libiberty has an xcalloc and the like too, so the linker must meet ours first.
target_link_libraries(common INTERFACE ${IBERTY_LIBRARY})

add_library(engine STATIC)
product_sources(engine FOLDERS engine EXCEPT engine/cli
                USES common PkgConfig::MICROHTTPD Threads::Threads ${CMAKE_DL_LIBS})
# Only these files are compiled with vector instructions. The engine chooses among them as it starts, so one binary
# runs on every CPU.
set(avx2_flags -mavx2 -mfma -mf16c)
set_source_files_properties(engine/cpu/avx2_matmul.c engine/cpu/avx2_rows.c engine/cpu/avx2_peak.c
  PROPERTIES COMPILE_OPTIONS "${avx2_flags}")
set_source_files_properties(engine/cpu/avx512_matmul.c engine/cpu/avx512_rows.c engine/cpu/avx512_peak.c
  PROPERTIES COMPILE_OPTIONS "${avx2_flags};-mavx512f;-mavx512bw;-mavx512vnni")
set_source_files_properties(engine/cpu/neon_matmul.c PROPERTIES COMPILE_OPTIONS -march=armv8.2-a+dotprod)

# The benchmarks link these objects too, into an engine with planted slowdowns.
add_library(engine_commands OBJECT)
product_sources(engine_commands FOLDERS engine/cli USES engine)

add_executable(tokpace-engine)
target_link_libraries(tokpace-engine PRIVATE engine_commands)

include(cmake/cuda.cmake)
include(cmake/cupti.cmake)

add_library(harness STATIC)
product_sources(harness FOLDERS suites results reports ci harness EXCEPT "harness/(cli|cupti)"
                USES common profiling PkgConfig::SQLITE PkgConfig::PNG Threads::Threads ${CMAKE_DL_LIBS})

add_executable(tokpace)
product_sources(tokpace FOLDERS harness/cli USES harness)

include(cmake/install.cmake)
include(cmake/package.cmake)

if(TOKPACE_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
