# What `cmake --install` and the packages hold. Nothing in it names the prefix, so the tree can be moved.
include(GNUInstallDirs)
# cpack and the tests install this component by name, so they do not overwrite a real installation's manifest.
set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME tokpace)
set(data "${CMAKE_INSTALL_DATADIR}")

install(TARGETS tokpace tokpace-engine RUNTIME)
# The programs look for their CUDA libraries in ../lib/tokpace, even on a system that keeps libraries in lib64.
cmake_path(SET module_folder NORMALIZE "${CMAKE_INSTALL_BINDIR}/../lib/tokpace")
install(FILES "${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/libtokpace-cuda.so" "${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/libtokpace-cupti.so"
        DESTINATION "${module_folder}" OPTIONAL)

# Copies of the suites, presets, prompts and CI templates, for users to start from. tokpace has them built in.
file(GLOB_RECURSE data_files CONFIGURE_DEPENDS RELATIVE "${PROJECT_SOURCE_DIR}" suites/*.ini suites/*.txt ci/*.yml)
foreach(file IN LISTS data_files)
  cmake_path(GET file PARENT_PATH folder)
  install(FILES "${file}" DESTINATION "${data}/tokpace/${folder}")
endforeach()

# The pages are laid out as in the source tree, so that the links between them work.
file(GLOB top_pages CONFIGURE_DEPENDS *.md)
install(FILES ${top_pages} LICENSE TYPE DOC)
install(DIRECTORY docs TYPE DOC)
# bisect-demo is left out, since it needs the engine's source.
install(DIRECTORY examples TYPE DOC USE_SOURCE_PERMISSIONS PATTERN bisect-demo EXCLUDE PATTERN __pycache__ EXCLUDE)

install(FILES completions/_tokpace DESTINATION "${data}/zsh/site-functions")
foreach(program IN ITEMS tokpace tokpace-engine)
  install(FILES completions/tokpace.bash DESTINATION "${data}/bash-completion/completions" RENAME ${program})
  install(FILES completions/tokpace.fish DESTINATION "${data}/fish/vendor_completions.d" RENAME ${program}.fish)
endforeach()

if(CMAKE_CROSSCOMPILING AND NOT CMAKE_CROSSCOMPILING_EMULATOR)
  message(STATUS "No man pages will be installed: the programs write them, and cannot run here")
else()
  install(CODE "
    set(PROGRAMS [[$<TARGET_FILE:tokpace>;$<TARGET_FILE:tokpace-engine>]])
    set(EMULATOR [[${CMAKE_CROSSCOMPILING_EMULATOR}]])
    set(SCRATCH [[${PROJECT_BINARY_DIR}]])
    set(MANDIR [[${CMAKE_INSTALL_MANDIR}]])")
  install(SCRIPT cmake/install_man_pages.cmake)
endif()
