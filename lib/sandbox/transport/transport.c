#include "sandbox/transport/transport.h"

#include <string.h>

#define ID_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-"

int hw_request_set_id(hw_request *request, const char *name, size_t size)
{
    if (size == 0 || size > HW_MAX_REQUEST_ID || strspn(name, ID_CHARACTERS) != size)
        return hw_fail(&request->why, -EINVAL, "a request's name is up to %d of A-Z a-z 0-9 _ -",
                       HW_MAX_REQUEST_ID);
    memcpy(request->id, name, size);
    request->id[size] = '\0';
    return 0;
}

int hw_request_refuse_size(hw_request *request, int64_t max_message)
{
    return hw_fail(&request->why, -EFBIG, "the request is over %s; raise sandbox.max_message",
                   hw_size_text(max_message).text);
}
