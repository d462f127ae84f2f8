add_executable(embedder embedder.c)
set_target_properties(embedder PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(embedder PRIVATE hatchway Threads::Threads)
