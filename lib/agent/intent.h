/* What a model's reply asks for. Whatever is in doubt is not run. */
#pragma once

#include "base/json/json.h"

typedef enum hw_intent {
    HW_INTENT_PROGRAM,
    HW_INTENT_SEARCH,   /* for tools */
    HW_INTENT_NONE,     /* it is only prose */
    HW_INTENT_UNCLOSED, /* a block has no end, so the program may not be whole */
    HW_INTENT_SEVERAL,  /* blocks, and it is not clear which of them are the program */
} hw_intent;

/*
 * Looks, outside reasoning, for a Python fence, else <code>, else a fence without a language, else
 * <search>, else bare code. `out`, which starts empty, gets the program, the query or the prose.
 * `tools` are their descriptions.
 */
hw_intent hw_intent_read(const char *reply, const hw_json *tools, hw_buf *out);
