# Gives the tests their CTest labels, which say in which tiers a test runs and how much of the machine it takes.
# `./dev test` runs every test, whatever its labels. A new test needs no line here.

get_property(main_tests DIRECTORY PROPERTY TESTS)
get_property(fuzz_tests DIRECTORY fuzz PROPERTY TESTS)

# label(LABEL PATTERNS...) sets the variable LABEL_tests to the tests whose whole names match one of the regular
# expressions, and labels them. With TOKPACE_STRICT in the environment, a pattern that matches nothing is an error, so
# that a renamed test cannot silently leave its tier.
function(label name)
  set(tests)
  foreach(pattern IN LISTS ARGN)
    set(matches ${main_tests})
    list(FILTER matches INCLUDE REGEX "^(${pattern})$")
    if(NOT matches AND "$ENV{TOKPACE_STRICT}")
      message(SEND_ERROR "tests/labels.cmake: no test is called ${pattern}")
    endif()
    list(APPEND tests ${matches})
  endforeach()
  set_property(TEST ${tests} APPEND PROPERTY LABELS ${name})
  set(${name}_tests ${tests} PARENT_SCOPE)
endfunction()

# tier(LABEL PATTERNS...) also adds the target LABEL-tests, which builds only what those tests need.
function(tier name)
  label(${name} ${ARGN})
  add_custom_target(${name}-tests)
  foreach(target IN ITEMS tokpace tokpace-engine cuda-on-cpu nvml-new nvml-old own-path cuda-stand-in-engine
                          ${${name}_tests})
    if(TARGET ${target})
      add_dependencies(${name}-tests ${target})
    endif()
  endforeach()
endfunction()

# The unit tests are written in C, and the end-to-end tests in Python.
foreach(test IN LISTS main_tests)
  if(TARGET ${test})
    list(APPEND c_tests ${test})
  else()
    list(APPEND python_tests ${test})
  endif()
endforeach()
label(unit ${c_tests})
label(e2e ${python_tests})

# Scheduling ---------------------------------------------------------------------------------------------------------

# These tests take over half a minute. They start first, so that none of them is left running alone at the end.
label(long
      docs.guides incidents.mistral_rs incidents.spice reports.browser reports.report
      results.import.pasted_exhaustive harness.bisect.bisect harness.doctor.doctor_llama_cpp harness.explain.logs
      harness.gate.gate harness.gate.safe_gate harness.job.kills
      harness.measure.error_bound harness.measure.pairing harness.telemetry.nvml
      harness.versions.versions)
set_property(TEST ${long_tests} PROPERTY COST 100)

# ./dev gives CTest two slots for each core, and a test takes two. These tests take one, because they spend most of
# their time waiting for a scripted target that sleeps.
label(sleeps
      output ci.forges ci.slurm harness.bisect.what_it_knows
      compatibility.outputs reports.browser reports.history reports.regression_cards reports.report
      harness.doctor.doctor harness.http.servers harness.job.shards harness.measure.load
      harness.target.started_servers harness.telemetry.nvml harness.telemetry.telemetry harness.versions.versions
      harness.capacity.capacity harness.tune.tune suites.workloads suites.media_workloads)
set_property(TEST ${main_tests} PROPERTY PROCESSORS 2)
set_property(TEST ${sleeps_tests} PROPERTY PROCESSORS 1)

# The first test asserts that tokpace finds no cause but the planted one, and it loads the CPUs itself. The second
# measures a real engine, in which no huge effect can be planted.
label(alone harness.explain.explain incidents.llama_cpp_python)
set_property(TEST ${alone_tests} PROPERTY RUN_SERIAL ON)

# These tests copy the engine's sources to a temporary folder and have tokpace build them. They take turns, so that the
# first one fills ccache for the others. CCACHE_BASEDIR makes ccache ignore the name of the folder.
label(compiles harness.bisect.bisect incidents.mistral_rs incidents.spice)
find_program(CCACHE ccache)
if(CCACHE)
  set(temporary /tmp)
  if(DEFINED ENV{TMPDIR})
    set(temporary "$ENV{TMPDIR}")
  endif()
  set_property(TEST ${compiles_tests} PROPERTY RESOURCE_LOCK ccache)
  set_property(TEST ${compiles_tests} APPEND PROPERTY ENVIRONMENT
               "CMAKE_C_COMPILER_LAUNCHER=${CCACHE}" "CCACHE_BASEDIR=${temporary}" CCACHE_DEPEND=1)
endif()

# Tiers --------------------------------------------------------------------------------------------------------------

set(quick_unit_tests ${unit_tests})
list(REMOVE_ITEM quick_unit_tests ${long_tests})

# `./dev test fast`: the unit tests, and quick end-to-end tests of the main commands. None needs `./dev peers`.
tier(fast ${quick_unit_tests}
     dev skips help layering docs.links common.hub suites.project engine.rpc engine.serve install.manual
     results.import.import_export results.store.merge harness.cli.run harness.cli.compare harness.explain.remedies
     harness.explain.pasted)

# `./dev sanitize`: the unit tests, and the end-to-end tests that feed parsers or drive processes.
tier(sanitize ${quick_unit_tests}
     locale text_limits common.hub suites.project suites.slips compatibility.outputs compatibility.stores ci.forges
     engine.cuda engine.engine engine.limits engine.rpc engine.serve engine.worker_features engine.decoding
     results.import.import_export results.import.pasted results.import.saved results.store.merge reports.history
     reports.regression_cards reports.report
     harness.cli.compare harness.cli.run harness.doctor.doctor harness.explain.logs harness.http.answer_limits
     harness.http.servers harness.measure.load harness.target.failures harness.target.llama_bench
     harness.target.started_servers harness.telemetry.telemetry harness.explain.pasted harness.profile.profile
     harness.profile.cuda_kernels)

# `./dev threads`: the engine's thread pool and servers, and the thread that reads the sensors.
tier(threads engine.pool engine.forward engine.rpc engine.serve harness.telemetry.nvml harness.telemetry.telemetry)

# fuzz/CMakeLists.txt puts the replays of the fuzzers' corpora in these two tiers.
if(fuzz_tests)
  add_dependencies(fast-tests ${fuzz_tests})
  add_dependencies(sanitize-tests ${fuzz_tests})
endif()
