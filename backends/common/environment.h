/* The variables that a guest starts with, beyond its image's. */
#pragma once

#include "config/config.h"

/* A list of "NAME=value". */
hw_json *hw_guest_environment(const hw_sandbox_config *config);
