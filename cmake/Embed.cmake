# Writes FILES as a table of NUL-terminated C arrays named SYMBOL, into OUTPUT.
set(arrays "")
set(rows "")
set(index 0)
foreach(path IN LISTS FILES)
    file(READ ${path} hex HEX)
    string(REGEX REPLACE "(..)" "0x\\1," bytes "${hex}")
    get_filename_component(name ${path} NAME)
    string(APPEND arrays "static const unsigned char file${index}[] = { ${bytes} 0 };\n")
    string(APPEND rows "    { \"${name}\", (const char *)file${index}, sizeof file${index} - 1 },\n")
    math(EXPR index "${index} + 1")
endforeach()
file(WRITE ${OUTPUT} "#include \"base/embedded.h\"\n${arrays}"
                     "const hw_embedded ${SYMBOL}[] = {\n${rows}    { NULL, NULL, 0 },\n};\n")
