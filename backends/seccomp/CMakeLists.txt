hatchway_layer(seccomp SOURCES compile.c profile.c rule.c USES hw_base PkgConfig::SECCOMP)
hatchway_embed(hw_seccomp hw_seccomp_profiles ${PROJECT_SOURCE_DIR}/seccomp-profiles/docker.json
               ${PROJECT_SOURCE_DIR}/seccomp-profiles/gvisor.json
               ${PROJECT_SOURCE_DIR}/seccomp-profiles/offline.json)
