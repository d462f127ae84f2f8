#include "tools/http/placeholder.h"

#include <string.h>

static hw_source source_of(const char *name)
{
    if (strcmp(name, "caller") == 0)
        return HW_SOURCE_CALLER;
    if (strcmp(name, "context") == 0 || strncmp(name, "context.", strlen("context.")) == 0)
        return HW_SOURCE_CONTEXT;
    return strcmp(name, "call.id") == 0 ? HW_SOURCE_CALL_ID : HW_SOURCE_ARGUMENT;
}

bool hw_placeholder_read(const char *text, hw_placeholder *out)
{
    if (*text != '{')
        return false;
    size_t size = strcspn(text + 1, "{}\"'/?&=#:, \t");
    if (size == 0 || size >= sizeof out->name || text[size + 1] != '}')
        return false;
    *out = (hw_placeholder){ .size = size + 2 };
    memcpy(out->name, text + 1, size);
    out->source = source_of(out->name);
    return true;
}
