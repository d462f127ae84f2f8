add_subdirectory(image)
add_subdirectory(seccomp)
add_subdirectory(engine)

hatchway_layer(backends SOURCES backend.c docker/docker.c gvisor/gvisor.c USES hw_engine)
