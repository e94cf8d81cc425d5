# Fails unless LIBRARY exports exactly the functions that INCLUDE declares, and every global name in ARCHIVE
# starts with tw_. Run with `cmake -P`.
function(list_symbols result)
    execute_process(COMMAND ${NM} --extern-only --defined-only ${ARGN} OUTPUT_VARIABLE listing)
    string(REGEX MATCHALL " [A-Z] [A-Za-z][A-Za-z0-9_]*" names "${listing}") # _names are the toolchain's
    list(TRANSFORM names REPLACE "^ . " "")
    list(SORT names)
    set(${result} ${names} PARENT_SCOPE)
endfunction()

file(READ ${INCLUDE}/tilewright.h text)
file(READ ${INCLUDE}/tilewright/plugin.h plugin_text)
string(APPEND text "${plugin_text}")
string(REGEX MATCHALL "\nTW_API [^(]+" declared "${text}")
list(TRANSFORM declared REPLACE ".*[ *]" "")
list(SORT declared)
list_symbols(exported --dynamic ${LIBRARY})
if(NOT declared OR NOT exported STREQUAL declared)
    message(FATAL_ERROR "The header declares ${declared}\nbut the library exports ${exported}")
endif()

list_symbols(strays ${ARCHIVE})
list(FILTER strays EXCLUDE REGEX "^tw_")
if(strays)
    message(FATAL_ERROR "These names in the static library could clash with a program's: ${strays}")
endif()
