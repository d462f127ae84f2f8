hatchway_layer(backends
    hw_config PkgConfig::ARCHIVE PkgConfig::CRYPTO PkgConfig::SECCOMP PkgConfig::WSLAY)
hatchway_embed(hw_backends hw_image_scripts
    image/bytecode.py image/fonts.py image/install.py image/survey.py)
hatchway_embed(hw_backends hw_kube_scripts kubernetes/keeper.py kubernetes/launcher.py)
hatchway_embed(hw_backends hw_oci_scripts oci/guard.sh)
set(profiles ${PROJECT_SOURCE_DIR}/seccomp-profiles)
hatchway_embed(hw_backends hw_seccomp_profiles
    ${profiles}/docker.json ${profiles}/gvisor.json ${profiles}/offline.json)
