/* The open sessions. They live in memory, and end with the service. Thread-safe. */
#pragma once

#include <sys/queue.h>

#include "lib/server/http/fields.h"

typedef struct http_sessions http_sessions;

/* Counted: each function that gives one gives a reference. */
typedef struct http_session {
    hw_session *handle;
    hw_json *description; /* a Session of openapi.json */
    char *account;        /* see account.h */
    bool has_own_tools;
    atomic_bool closed;

    LIST_ENTRY(http_session) link;
    atomic_int references;
    struct server_seats *seats;
    char *key;
    hw_digest fingerprint;
} http_session;

http_session *http_session_hold(http_session *session);
/* The last reference destroys its sandbox. */
void http_session_release(http_session *session);
HW_DEFINE_CLEANUP(http_session, http_session_release)

int http_sessions_new(http_service *service, http_sessions **out, hw_error *err);
void http_sessions_free(http_sessions *all);

/* `options` has been signed. A key that an open session has gives that session. */
int http_sessions_open(http_sessions *all, const hw_json *options, const http_key *key,
                       http_session **out, hw_error *err);
/* -ENOENT unless it is open, and `who` owns it. */
int http_sessions_find(http_sessions *all, const http_identity *who, const char *id,
                       http_session **out, hw_error *err);
hw_json *http_sessions_list(http_sessions *all, const http_identity *who);
void http_sessions_close(http_sessions *all, http_session *session);
void http_sessions_close_opened_by(http_sessions *all, const char *submitter);
void http_sessions_drop_expired(http_sessions *all);
