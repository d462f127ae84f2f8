/* Responses that are streams of server-sent events. */
#include <microhttpd.h>
#include <string.h>
#include <sys/param.h>

#include "base/os/deadline.h"
#include "server/http/common/request.h"

#define LOOK_EVERY_MS 250
#define BLOCK_SIZE ((size_t)32 << 10)
#define HEARTBEAT ": heartbeat\n\n"

typedef struct stream {
    http_service *service;
    hw_identity who;
    int fd;
    http_source source;
    hw_buf pending;
    size_t sent; /* of `pending` */
    bool ended;
} stream;

void http_event_write(hw_buf *out, const char *name, const char *json)
{
    hw_buf_printf(out, "event: %s\ndata: ", name);
    hw_buf_add_text(out, json);
    hw_buf_add_text(out, "\n\n");
}

static void refill(stream *s)
{
    hw_deadline beat = hw_deadline_in(s->service->settings->heartbeat_ms, -1);
    hw_buf_clear(&s->pending);
    s->sent = 0;
    while (!s->ended && s->pending.size == 0) {
        bool last = s->service->stopping;
        int64_t wait_ms = last ? 0 : MIN(LOOK_EVERY_MS, hw_deadline_left_ms(beat));
        s->ended = !s->source.next(s->source.context, &s->pending, wait_ms) ||
                   (last && s->pending.size == 0);
        if (s->pending.size == 0 && hw_deadline_check(beat) < 0)
            hw_buf_add_text(&s->pending, HEARTBEAT);
        if (s->pending.failed || http_client_is_gone(s->fd) ||
            http_access_recheck(s->service, &s->who, NULL) < 0) {
            hw_buf_clear(&s->pending);
            s->ended = true;
        }
    }
}

static ssize_t read_stream(void *context, uint64_t position, char *out, size_t room)
{
    (void)position;
    stream *s = context;
    if (s->sent == s->pending.size)
        refill(s);
    size_t size = MIN(room, s->pending.size - s->sent);
    if (size == 0)
        return MHD_CONTENT_READER_END_OF_STREAM;
    memcpy(out, s->pending.data + s->sent, size);
    s->sent += size;
    return (ssize_t)size;
}

static void free_stream(void *context)
{
    stream *s = context;
    s->source.close(s->source.context);
    hw_buf_clear(&s->pending);
    free(s);
}

int http_reply_stream(http_request *request, http_source source, hw_error *err)
{
    stream *s = malloc(sizeof *s);
    if (!s) {
        source.close(source.context);
        return hw_fail_memory(err);
    }
    *s = (stream){
        .service = request->service, .who = request->who, .fd = request->fd, .source = source
    };
    hw_buf_add_text(&s->pending, HEARTBEAT); /* so that the headers leave at once */
    struct MHD_Response *response = MHD_create_response_from_callback(MHD_SIZE_UNKNOWN, BLOCK_SIZE,
                                                                      read_stream, s, free_stream);
    if (!response)
        free_stream(s);
    int rc = http_reply_with(request, 200, "text/event-stream", response, err);
    return rc < 0 ? rc : http_reply_header(request, "X-Accel-Buffering", "no", err);
}
