/* A conversation's handle: it names the task to continue, and holds a session for the sandbox. */
#include <string.h>

#include "api/submit.h"
#include "store/conversations.h"

struct hw_conversation {
    hw_runtime *runtime;
    hw_json *options;    /* for the next task */
    hw_session *session; /* NULL if it could not be opened again */
    atomic_bool is_busy;
};

enum {
    NEVER = 1 << 0,
    NOT_FOR_ALL = 1 << 1,
    NOT_FOR_ONE = 1 << 2,
    OF_SESSION = 1 << 3,
    GIVEN_ONCE = 1 << 4, /* and added to those of the first task */
};

static unsigned traits_of(const hw_json *option)
{
    static const struct {
        const char *key;
        unsigned traits;
    } special[] = {
        { "detach", NEVER },
        { "plan", NEVER },
        { "resume", NEVER },
        { "run_id", NOT_FOR_ALL },
        { "chat", NOT_FOR_ONE },
        { "continue", NOT_FOR_ONE },
        { "caller", NOT_FOR_ONE | OF_SESSION },
        { "context", NOT_FOR_ONE | OF_SESSION },
        { "delegated", NOT_FOR_ONE | OF_SESSION },
        { "own_tools", NOT_FOR_ONE | OF_SESSION },
        { "submitter", NOT_FOR_ONE | OF_SESSION },
        { "tools", NOT_FOR_ONE | OF_SESSION },
        { "labels", OF_SESSION },
        { "images", GIVEN_ONCE },
        { "inputs", GIVEN_ONCE },
        { "var_types", GIVEN_ONCE },
        { "vars", GIVEN_ONCE },
    };
    for (size_t i = 0; i < HW_COUNT(special); i++)
        if (strcmp(hw_json_key(option), special[i].key) == 0)
            return special[i].traits;
    return 0;
}

static int read_options(const char *text, unsigned refused, hw_json **out, hw_error *err)
{
    HW_AUTO(hw_json) *options = NULL;
    int rc = hw_options_parse(text, &options, err);
    HW_JSON_EACH (option, options) {
        unsigned fault = traits_of(option) & (refused | NEVER);
        if (fault)
            return hw_fail(err, -EINVAL, "%s: %s", hw_json_key(option),
                           fault == NOT_FOR_ONE ? "it is set for the whole conversation"
                                                : "a conversation does not take this option");
    }
    *out = HW_TAKE(options);
    return rc;
}

/* A copy of those that have the trait, or of those that lack it. */
static hw_json *select_options(const hw_json *options, unsigned trait, bool having)
{
    hw_json *selected = hw_json_new_object();
    HW_JSON_EACH (option, options)
        if (((traits_of(option) & trait) != 0) == having)
            hw_json_put(selected, hw_json_key(option), hw_json_copy(option));
    return selected;
}

static int open_session(hw_conversation *c, hw_error *err)
{
    hw_session_free(HW_TAKE(c->session));
    return hw_submit_session(c->runtime, select_options(c->options, OF_SESSION, true),
                             &(hw_session_spec){ 0 }, &c->session, err);
}

void hw_conversation_free(hw_conversation *conversation)
{
    if (!conversation)
        return;
    hw_session_free(conversation->session);
    hw_json_free(conversation->options);
    free(conversation);
}

HW_DEFINE_CLEANUP(hw_conversation, hw_conversation_free)

int hw_conversation_new(hw_runtime *runtime, const char *options_json, hw_conversation **out,
                        hw_error *err)
{
    if (!runtime || !out)
        return hw_fail(err, -EINVAL, "this needs a runtime, and a place for the conversation");
    HW_AUTO(hw_conversation) *c = calloc(1, sizeof *c);
    if (!c)
        return hw_fail_memory(err);
    c->runtime = runtime;
    int rc = read_options(options_json, NOT_FOR_ALL, &c->options, err);
    if (rc < 0)
        return rc;
    hw_json_put_bool(c->options, "chat", true);
    HW_AUTO(hw_json) *checked = hw_json_copy(c->options);
    HW_AUTO(hw_generation) *current = hw_runtime_current(runtime);
    rc = hw_options_check(current, HW_FOR_TASK, checked, err);
    if (rc == 0)
        rc = open_session(c, err);
    if (rc == 0)
        *out = HW_TAKE(c);
    return rc;
}

static void merge(hw_json *options, const hw_json *option)
{
    hw_json *first =
        traits_of(option) & GIVEN_ONCE ? hw_json_get(options, hw_json_key(option)) : NULL;
    if (!first || hw_json_type_of(first) != hw_json_type_of(option)) {
        hw_json_put(options, hw_json_key(option), hw_json_borrow(option));
        return;
    }
    HW_JSON_EACH (item, option) {
        if (hw_json_is(option, HW_JSON_ARRAY))
            hw_json_append(first, hw_json_borrow(item));
        else
            hw_json_put(first, hw_json_key(item), hw_json_borrow(item));
    }
}

/* A task that was refused is no part of it, and one that never began has not had the data. */
static void move_on(hw_conversation *c, const char *task_id)
{
    hw_conversation_place place = { 0 };
    if (hw_conversations_find(c->runtime->store, task_id, &place, NULL) == -ENOENT)
        return;
    hw_json_free(place.unrecorded);
    hw_json_put_text(c->options, "continue", task_id);
    if (strcmp(place.holder.text, task_id) != 0)
        return;
    HW_AUTO(hw_json) *earlier = c->options;
    c->options = select_options(earlier, GIVEN_ONCE, false);
}

static int ask(hw_conversation *c, const char *text, const hw_json *given, const hw_hooks *hooks,
               char **result_json, hw_error *err)
{
    hw_id id;
    int rc = hw_id_new(&id, err);
    if (rc < 0)
        return rc;
    HW_AUTO(hw_json) *options = hw_json_copy(c->options);
    hw_json_put_text(options, "run_id", id.text);
    HW_JSON_EACH (option, given)
        merge(options, option);
    HW_AUTO_FREE char *printed = hw_json_is_whole(c->options) ? hw_json_print(options) : NULL;
    if (!printed)
        return hw_fail_memory(err);
    rc = c->session ? hw_submit_task(c->session, text, printed, hooks, result_json, err) : -ESTALE;
    if (rc == -ESTALE && (rc = open_session(c, err)) == 0) /* it has been idle for too long */
        rc = hw_submit_task(c->session, text, printed, hooks, result_json, err);
    if (rc == 0)
        move_on(c, hw_json_get_text(options, "run_id", ""));
    return rc;
}

int hw_conversation_ask(hw_conversation *conversation, const char *text, const char *options_json,
                        const hw_hooks *hooks, char **result_json, hw_error *err)
{
    if (!conversation)
        return hw_fail(err, -EINVAL, "this needs a conversation");
    HW_AUTO(hw_json) *given = NULL;
    int rc = read_options(options_json, NOT_FOR_ONE, &given, err);
    if (rc < 0)
        return rc;
    if (atomic_exchange(&conversation->is_busy, true))
        return hw_fail(err, -EBUSY, "the conversation is busy with another task");
    rc = ask(conversation, text, given, hooks, result_json, err);
    conversation->is_busy = false;
    return rc;
}
