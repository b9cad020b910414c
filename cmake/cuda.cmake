# The target tokpace-cuda: the engine's CUDA module, where there is an nvcc. nvcc is called directly. Enabling
# CUDA as a CMake language would slow every configure step, and make it fail where nvcc rejects the host's compiler.

# The module is compiled as one unit, because CUDA's headers take a second for each file and architecture. The
# tests compile the same unit as C++.
file(GLOB cuda_sources CONFIGURE_DEPENDS RELATIVE "${PROJECT_SOURCE_DIR}" engine/cuda/*.cu)
list(TRANSFORM cuda_sources REPLACE "(.+)" "#include \"\\1\"\n" OUTPUT_VARIABLE cuda_includes)
list(JOIN cuda_includes "" cuda_includes)
set(cuda_unit_folder "${PROJECT_BINARY_DIR}/cuda")
file(CONFIGURE OUTPUT "${cuda_unit_folder}/cuda_module.cu" CONTENT "${cuda_includes}")

find_program(NVCC nvcc HINTS ENV CUDA_HOME ENV CUDA_PATH PATHS /usr/local/cuda PATH_SUFFIXES bin)
if(NOT NVCC)
  add_custom_target(tokpace-cuda)
  return()
endif()

# A driver cannot compile the PTX of an nvcc that is newer than itself, so every GPU that nvcc knows gets machine code.
# Ada (8.9) runs that for 8.6, and Blackwell Ultra (10.3) that for 10.0.
set(architectures 75 80 86 90)
execute_process(COMMAND "${NVCC}" --list-gpu-code OUTPUT_VARIABLE known_architectures ERROR_QUIET)
foreach(architecture 100 120)
  if(known_architectures MATCHES "sm_${architecture}")
    list(APPEND architectures ${architecture})
  endif()
endforeach()
set(TOKPACE_CUDA_ARCHITECTURES "${architectures}" CACHE STRING "Later GPUs compile the last one's PTX as they load it")

set(cuda_flags -O3 -std=c++17 -shared --threads 0 -Xcompiler=-fPIC,-fvisibility=hidden,-Wall,-Wextra)
# The source differs only for Turing, Ampere and Hopper, so later architectures share those three's PTX.
foreach(architecture IN LISTS TOKPACE_CUDA_ARCHITECTURES)
  set(ptx 75)
  foreach(generation 80 90)
    if(architecture VERSION_GREATER_EQUAL generation)
      set(ptx ${generation})
    endif()
  endforeach()
  list(APPEND cuda_flags -gencode=arch=compute_${ptx},code=sm_${architecture})
endforeach()
list(APPEND cuda_flags -gencode=arch=compute_${ptx},code=compute_${ptx})
if(TOKPACE_WERROR)
  list(APPEND cuda_flags -Werror=all-warnings -Xcompiler=-Werror)
endif()
# The rpath lets the module find cuBLAS in the toolkit that built the module.
file(REAL_PATH "${NVCC}" real_nvcc)
cmake_path(GET real_nvcc PARENT_PATH nvcc_folder)
cmake_path(GET nvcc_folder PARENT_PATH toolkit)

set(cuda_module "${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/libtokpace-cuda.so")
file(GLOB cuda_headers CONFIGURE_DEPENDS engine/cuda/*.cuh)
add_custom_command(OUTPUT "${cuda_module}" VERBATIM
  DEPENDS "${cuda_unit_folder}/cuda_module.cu" ${cuda_sources} ${cuda_headers} engine/cuda/gpu.h
          common/modelfile/quant_format.h common/modelfile/weights.h
  COMMAND "${CMAKE_COMMAND}" -E make_directory "${CMAKE_RUNTIME_OUTPUT_DIRECTORY}"
  COMMAND "${NVCC}" ${cuda_flags} "-I${PROJECT_SOURCE_DIR}" "${cuda_unit_folder}/cuda_module.cu" -lcublas
          "-Xlinker=-rpath,${toolkit}/lib64:${toolkit}/lib" -o "${cuda_module}")
add_custom_target(tokpace-cuda ALL DEPENDS "${cuda_module}")
