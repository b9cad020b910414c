# Writes OUTPUT, a C file that holds the contents of FILES. FILES lists paths under SOURCE, separated by commas.
string(REPLACE "," ";" names "${FILES}")
set(arrays "")
set(rows "")
foreach(name IN LISTS names)
  file(READ "${SOURCE}/${name}" hex HEX)
  string(REGEX REPLACE "(..)" "0x\\1," bytes "${hex}")
  string(MAKE_C_IDENTIFIER "file_${name}" symbol)
  string(APPEND arrays "static const unsigned char ${symbol}[] = {${bytes}0};\n")
  string(APPEND rows "    {\"${name}\", (const char *)${symbol}},\n")
endforeach()
file(WRITE "${OUTPUT}"
     "#include \"common/embedded/embedded.h\"\n${arrays}const EmbeddedFile EMBEDDED_FILES[] = {\n${rows}    {0},\n};\n")
