# `cpack` packs what has been built as a tarball, and on Debian and its relatives also as a .deb.
find_program(DPKG_SHLIBDEPS dpkg-shlibdeps)
set(CPACK_GENERATOR TGZ)
if(DPKG_SHLIBDEPS)
  list(APPEND CPACK_GENERATOR DEB)
endif()
set(CPACK_SOURCE_GENERATOR "")
set(CPACK_VERBATIM_VARIABLES ON)
set(CPACK_STRIP_FILES ON)
set(CPACK_INSTALL_CMAKE_PROJECTS "${PROJECT_BINARY_DIR};tokpace;tokpace;/")
# If cpack knew that the build uses Makefiles, it would first build every target, with the tests and the CUDA module.
set(CPACK_CMAKE_GENERATOR Ninja)

string(TOLOWER "tokpace-${PROJECT_VERSION}-${CMAKE_SYSTEM_NAME}-${CMAKE_SYSTEM_PROCESSOR}" CPACK_PACKAGE_FILE_NAME)
set(CPACK_PACKAGE_CONTACT "The tokpace authors <tokpace@example.org>" CACHE STRING "The packages' maintainer")
set(CPACK_RESOURCE_FILE_LICENSE "${PROJECT_SOURCE_DIR}/LICENSE")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "performance-regression harness for LLM inference")
set(CPACK_PACKAGE_DESCRIPTION [[
tokpace measures the speed of LLM inference engines, keeps the raw samples,
and says whether an engine got slower, since which commit, and why. It comes
with a small engine of its own, tokpace-engine.]])

set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION devel)
set(CPACK_DEBIAN_COMPRESSION_TYPE xz)
set(CPACK_DEBIAN_PACKAGE_DEPENDS "git, ca-certificates")
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "gnuplot-nox | gnuplot")
set(CPACK_TOKPACE_SHLIBDEPS "${DPKG_SHLIBDEPS}")
set(CPACK_PRE_BUILD_SCRIPTS "${PROJECT_SOURCE_DIR}/cmake/package_debian.cmake")
include(CPack)
