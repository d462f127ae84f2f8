add_subdirectory(image)
add_subdirectory(seccomp)
add_subdirectory(common)
add_subdirectory(engine)
add_subdirectory(kubernetes)

hatchway_layer(backends SOURCES backend.c docker/docker.c gvisor/gvisor.c USES hw_engine hw_kubernetes)
