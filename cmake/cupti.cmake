# The target tokpace-cupti: the library that a profile injects into a CUDA engine, where CUPTI's headers are found.
# It is plain C, and loads CUPTI at run time, so it needs neither nvcc nor NVIDIA's libraries.
if(NOT APPLE AND NOT CMAKE_CROSSCOMPILING)
  set(places HINTS ${toolkit} ENV CUDA_HOME ENV CUDA_PATH PATHS /usr/local/cuda)
  find_path(CUPTI_HEADERS cupti_activity.h ${places} PATH_SUFFIXES include extras/CUPTI/include)
  find_path(CUDA_HEADERS cuda.h ${places} PATH_SUFFIXES include)
endif()
if(EXISTS "${CUPTI_HEADERS}/cupti_version.h")
  file(STRINGS "${CUPTI_HEADERS}/cupti_version.h" cupti_version REGEX "^#define CUPTI_API_VERSION")
  string(REGEX MATCH "[0-9]+" cupti_version "${cupti_version}")
endif()
# Version 18 is that of CUDA 11.8.
if(NOT CUDA_HEADERS OR NOT cupti_version GREATER_EQUAL 18)
  add_custom_target(tokpace-cupti)
  return()
endif()

# What is loaded into another program cannot bring a sanitizer's runtime with it.
add_library(cupti_options INTERFACE)
target_include_directories(cupti_options SYSTEM INTERFACE "${CUPTI_HEADERS}" "${CUDA_HEADERS}")
target_compile_options(cupti_options INTERFACE -fno-sanitize=all)
target_link_options(cupti_options INTERFACE -fno-sanitize=all)
target_link_libraries(cupti_options INTERFACE Threads::Threads ${CMAKE_DL_LIBS})

add_library(tokpace-cupti MODULE)
product_sources(tokpace-cupti FOLDERS harness/cupti USES cupti_options)
# Its thread and CUPTI's callbacks outlive any dlclose.
target_link_options(tokpace-cupti PRIVATE LINKER:-z,nodelete)
set_target_properties(tokpace-cupti PROPERTIES C_VISIBILITY_PRESET hidden
                      LIBRARY_OUTPUT_DIRECTORY "${CMAKE_RUNTIME_OUTPUT_DIRECTORY}")
