add_executable(bench_host host.c)
set_target_properties(bench_host PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(bench_host PRIVATE hatchway Threads::Threads)
