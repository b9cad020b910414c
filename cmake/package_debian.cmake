# Runs in cpack, on the staged files: finds the .deb's dependencies, and applies Debian's conventions.
if(NOT CPACK_GENERATOR STREQUAL DEB)
  return()
endif()

set(usr "${CPACK_TEMPORARY_DIRECTORY}/usr")

# CPack's own search for dependencies would add CUDA's libraries, though the CUDA module is only loaded on request.
set(scratch "${CPACK_TOPLEVEL_DIRECTORY}/shlibdeps")
file(WRITE "${scratch}/debian/control" "")
file(MAKE_DIRECTORY "${scratch}/debian/tokpace/DEBIAN")
file(COPY "${usr}/bin" DESTINATION "${scratch}/debian/tokpace/usr")
file(GLOB programs "${scratch}/debian/tokpace/usr/bin/*")
execute_process(COMMAND "${CPACK_TOKPACE_SHLIBDEPS}" -O ${programs} WORKING_DIRECTORY "${scratch}"
                OUTPUT_VARIABLE libraries OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
string(REPLACE "shlibs:Depends=" "" libraries "${libraries}")
string(PREPEND CPACK_DEBIAN_PACKAGE_DEPENDS "${libraries}, ")

file(GLOB modules "${usr}/lib/tokpace/*.so")
if(modules)
  execute_process(COMMAND strip ${modules} COMMAND_ERROR_IS_FATAL ANY)
endif()

set(share "${usr}/share")
set(doc "${share}/doc/tokpace")
file(RENAME "${share}/zsh/site-functions" "${share}/zsh/vendor-completions")
file(RENAME "${doc}/LICENSE" "${doc}/copyright")
file(CREATE_LINK copyright "${doc}/LICENSE" SYMBOLIC)
string(TIMESTAMP now "%a, %d %b %Y %H:%M:%S +0000" UTC)
file(WRITE "${doc}/changelog" "tokpace (${CPACK_PACKAGE_VERSION}) unstable; urgency=medium

  * Built from the source tree, whose git history lists the changes.

 -- ${CPACK_PACKAGE_CONTACT}  ${now}
")
file(GLOB pages "${share}/man/man1/*.1")
execute_process(COMMAND gzip -9n ${pages} "${doc}/changelog" COMMAND_ERROR_IS_FATAL ANY)
# The files' permissions must not depend on the umask of whoever builds the package.
execute_process(COMMAND chmod -R u+w,go-w,a+rX "${CPACK_TEMPORARY_DIRECTORY}" COMMAND_ERROR_IS_FATAL ANY)
