# What a wheel holds besides the Python files. pyproject.toml installs only this component.

# A wheel cannot hold links, so the library is one file without a version in its name.
install(FILES $<TARGET_FILE:hatchway> DESTINATION hatchway RENAME libhatchway.so COMPONENT wheel)
install(PROGRAMS $<TARGET_FILE:hatchway_cli> DESTINATION ${SKBUILD_SCRIPTS_DIR} COMPONENT wheel)
