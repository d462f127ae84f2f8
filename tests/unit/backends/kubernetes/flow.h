/* Kubernetes objects are easier to read in YAML's flow style than in escaped JSON. */
#pragma once

#include "config/source.h"
#include "unit.h"

static inline hw_json *parse_yaml(const char *text)
{
    hw_json *json = NULL;
    hw_error err;
    if (hw_yaml_parse(text, strlen(text), "", NULL, &json, &err) < 0)
        fail_msg("%s: %s", text, err.message);
    return json;
}
