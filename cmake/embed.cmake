# Writes OUTPUT, a C file that holds the text of each of FILES. Run with `cmake -P`.
set(arrays "")
set(rows "")
foreach(path IN LISTS FILES)
    get_filename_component(name "${path}" NAME)
    string(MAKE_C_IDENTIFIER "${name}" symbol)
    file(READ "${path}" hex HEX)
    string(REGEX REPLACE "(..)" "0x\\1," bytes "${hex}")
    string(APPEND arrays "static const unsigned char ${symbol}[] = { ${bytes} 0 };\n")
    string(APPEND rows "    { \"${name}\", (const char *)${symbol} },\n")
endforeach()
file(WRITE "${OUTPUT}"
    "#include \"jit/files.h\"\n${arrays}const tw_embedded_file tw_embedded_files[] = {\n${rows}    { 0 }\n};\n")
