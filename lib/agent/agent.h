/* A task, from its words to its result: a model writes the programs, and they run as any other. */
#pragma once

#include "run/run.h"

/* The run's text is the task. Fails only if the request is at fault, or memory runs out. */
hw_perform_fn hw_agent_perform;
