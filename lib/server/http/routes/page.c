/* Serves the files of cmd/server/page. They hold no data, so they are public. */
#include "base/embedded.h"
#include "lib/server/http/routes.h"

extern const hw_embedded http_page_files[];

static const struct {
    const char *suffix, *type;
} types[] = {
    { ".html", "text/html; charset=utf-8" },
    { ".js", "text/javascript; charset=utf-8" },
    { ".css", "text/css; charset=utf-8" },
    { ".svg", "image/svg+xml" },
};

/* With no Trusted Types policy allowed, no string can become markup or script. */
static const char *const headers[][2] = {
    { "Content-Security-Policy",
      "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; "
      "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
      "require-trusted-types-for 'script'; trusted-types 'none'" },
    { "Cross-Origin-Opener-Policy", "same-origin" },
    { "Cross-Origin-Resource-Policy", "same-origin" },
};

static const char *type_of(const char *name)
{
    for (size_t i = 0; i < HW_COUNT(types); i++)
        if (strcmp(strrchr(name, '.') ?: "", types[i].suffix) == 0)
            return types[i].type;
    return "application/octet-stream";
}

int http_get_page(http_request *request, hw_error *err)
{
    const char *name = request->parameters[0] ?: "index.html";
    const hw_embedded *file = hw_embedded_find(http_page_files, name);
    if (!file)
        return hw_fail(err, -ENOENT, "the page has no such file");
    int rc = http_reply(request, 200, type_of(file->name), file->text, file->size, err);
    for (size_t i = 0; rc == 0 && i < HW_COUNT(headers); i++)
        rc = http_reply_header(request, headers[i][0], headers[i][1], err);
    return rc;
}
