# Writes OUTPUT, a C file with the version, the commit, and whether the checkout has changes. It runs on every build,
# and touches the file only when its content changes.
set(commit "")
set(parents "")
set(origin "")
set(dirty false)
if(EXISTS "${SOURCE}/.git")
  execute_process(COMMAND git rev-list --parents -n 1 HEAD -- WORKING_DIRECTORY "${SOURCE}"
                  OUTPUT_VARIABLE line OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
  execute_process(COMMAND git --no-optional-locks status --porcelain --untracked-files=no
                  WORKING_DIRECTORY "${SOURCE}" OUTPUT_VARIABLE changes ERROR_QUIET)
  if(line MATCHES "^([0-9a-f]+) ?(.*)$")
    set(commit "${CMAKE_MATCH_1}")
    set(parents "${CMAKE_MATCH_2}")
  endif()
  execute_process(COMMAND git config --get remote.origin.url WORKING_DIRECTORY "${SOURCE}"
                  OUTPUT_VARIABLE remote OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
  # Only an address that another machine can fetch from is kept, and never a user's name or password.
  if(remote MATCHES "^https://([^/]*@)?([-A-Za-z0-9.:]+/[-A-Za-z0-9._~/]+)$")
    set(origin "https://${CMAKE_MATCH_2}")
  elseif(remote MATCHES "^(ssh://)?git@([-A-Za-z0-9]+[.][-A-Za-z0-9.]+)[:/]([A-Za-z][-A-Za-z0-9._~/]+)$")
    set(origin "https://${CMAKE_MATCH_2}/${CMAKE_MATCH_3}")
  endif()
  if(changes)
    set(dirty true)
  endif()
endif()
file(CONFIGURE OUTPUT "${OUTPUT}" @ONLY CONTENT [[
#include "common/util/version.h"
const char BUILD_VERSION[] = "@VERSION@";
const char BUILD_TYPE[] = "@TYPE@";
const char BUILD_COMMIT[] = "@commit@";
const char BUILD_PARENTS[] = "@parents@";
const char BUILD_ORIGIN[] = "@origin@";
const bool BUILD_DIRTY = @dirty@;
]])
