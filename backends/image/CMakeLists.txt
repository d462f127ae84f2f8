hatchway_layer(image SOURCES cache.c export.c image.c python.c stage.c tar.c
    USES hw_base PkgConfig::ARCHIVE)
hatchway_embed(hw_image hw_image_scripts bytecode.py install.py survey.py)
