#include "base/image.h"

#include "base/c_locale.h"
#include "base/cleanup.h"

const char *hw_image_type(const char *base64)
{
    static const struct {
        const char *type;
        const char *start; /* a glob for its signature in base64 */
    } formats[] = {
        { "image/png", "iVBORw0KGgoAAAANSUhEU*" },
        { "image/jpeg", "/9j/*" },
        { "image/gif", "R0lGOD[dl]h*" },
        { "image/webp", "UklGR?????[BFJNRVZdhlptx159]XRUJQ*" },
    };
    for (size_t i = 0; i < HW_COUNT(formats); i++)
        if (hw_fnmatch(formats[i].start, base64, 0) == 0)
            return formats[i].type;
    return NULL;
}
