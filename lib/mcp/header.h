/* The values that Streamable HTTP mirrors into headers: `Mcp-Name` and `Mcp-Param-*`. */
#pragma once

#include "base/buf.h"

/* Appends the contents of a JSON string: as they are if a header can hold them, else in base64. */
void hw_mcp_header_encode(hw_buf *out, const char *text);
/* Appends the bytes that a header's value stands for. False if its base64 is malformed. */
bool hw_mcp_header_decode(hw_buf *out, const char *value);
