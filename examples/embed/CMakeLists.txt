cmake_minimum_required(VERSION 3.22)
project(refund LANGUAGES C)

find_package(hatchway 0.1 REQUIRED)

add_executable(refund refund.c)
target_link_libraries(refund PRIVATE hatchway::hatchway) # or hatchway::static
