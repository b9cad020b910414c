# Writes scripts that run the cross-built programs under the emulator, and points the tests at their folder.
set(programs "${PROJECT_BINARY_DIR}/emulated")
add_library(own-path MODULE arm64/own_path.c)
target_link_libraries(own-path ${CMAKE_DL_LIBS})

list(JOIN CMAKE_CROSSCOMPILING_EMULATOR "' '" emulator)
set(start "exec '${emulator}' -E 'LD_PRELOAD=$<TARGET_FILE:own-path>' -0 \"$0\"")
foreach(program IN ITEMS tokpace tokpace-engine)
  file(GENERATE OUTPUT "${programs}/${program}" CONTENT "#!/bin/sh\n${start} '$<TARGET_FILE:${program}>' \"$@\"\n"
       FILE_PERMISSIONS OWNER_READ OWNER_WRITE OWNER_EXECUTE)
endforeach()
