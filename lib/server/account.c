#include "lib/server/account.h"

/* A caller whom a delegate names is not the token of that name. No name holds a line break. */
char *server_account_of(const hw_json *options)
{
    bool delegated = hw_json_is_true(hw_json_get(options, "delegated"));
    return hw_format("%s%s", delegated ? "delegated\n" : "",
                     hw_json_get_text(options, "caller", "default"));
}
