# Writes OUTPUT, the page docs/reference.md, from the option tables of the two programs in the folder BIN.
set(text [[
# Reference

Every command, option, exit status and environment variable of [tokpace](#tokpace) and [tokpace-engine](#tokpace-engine).
`--help` and the man pages say the same. `./dev manual` writes this page from the programs' option tables.
]])
foreach(program IN ITEMS tokpace tokpace-engine)
  execute_process(COMMAND "${BIN}/${program}" manual OUTPUT_VARIABLE section COMMAND_ERROR_IS_FATAL ANY)
  string(APPEND text "\n${section}")
endforeach()
file(WRITE "${OUTPUT}" "${text}")
