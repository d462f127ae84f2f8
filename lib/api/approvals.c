#include "api/approvals.h"

#include <fcntl.h>
#include <inttypes.h>
#include <pwd.h>
#include <stdio.h>
#include <string.h>

#include "api/operation.h"
#include "base/json/summary.h"
#include "base/os/allowance.h"
#include "base/text.h"
#include "gate/policy/reviewers.h"
#include "gate/review/review.h"
#include "store/approvals.h"
#include "store/votes.h"

#define PAGE_BYTES ((size_t)8 << 20)
#define LONGEST_VOTE_REASON 1000

/* ---- A request as it stands ---- */

/* The stored form of an edit has these members of a request, and `modified_arguments`. */
static const char *const edited_members[] = { "arguments", "reviewers", "revision", "edited_by" };

static void apply_ballot(hw_json *request, const hw_ballot *ballot)
{
    if (ballot->edit) {
        hw_json_put(request, "requested_arguments", hw_json_take(request, "arguments"));
        for (size_t i = 0; i < HW_COUNT(edited_members); i++)
            hw_json_put(request, edited_members[i],
                        hw_json_copy(hw_json_get(ballot->edit, edited_members[i])));
        hw_summaries_update(request);
    }
    if (hw_json_get(request, "reviewers"))
        hw_json_put(request, "votes", hw_json_copy(ballot->votes));
}

/* Start from { 0 }. */
typedef struct standing {
    hw_json *request, *form;
    hw_ballot ballot;
} standing;

static void standing_clear(standing *s)
{
    hw_json_free(s->request);
    hw_json_free(s->form);
    hw_ballot_clear(&s->ballot);
}
#define AUTO_STANDING __attribute__((cleanup(standing_clear)))

static int load(hw_store *store, const char *request_id, standing *s, hw_error *err)
{
    /* The other way round, one that closed in between would be shown without its edit. */
    int rc = hw_ballot_read(store, request_id, &s->ballot, err);
    if (rc == 0)
        rc = hw_approval_queue_find(store, request_id, &s->request, &s->form, err);
    if (rc < 0)
        return rc;
    apply_ballot(s->request, &s->ballot);
    return hw_json_is_whole(s->request) ? 0 : hw_fail_memory(err);
}

/* The operator could be anyone who has a token too, and the sign-in link is the operator's. */
static bool is_person(const hw_identity *who)
{
    return who && !hw_identity_is_operator(who) && strcmp(who->name, HW_PAGE_TOKEN) != 0;
}

static bool is_own(const hw_json *request, const hw_identity *who)
{
    return who && !hw_identity_is_operator(who) && hw_reviewers_is_own(request, who->name);
}

static bool is_entitled(const hw_json *requirements, const hw_identity *who)
{
    HW_AUTO(hw_json) *groups = is_person(who) ? hw_groups_describe(&who->groups) : NULL;
    return groups && hw_reviewers_admit(requirements, groups);
}

static bool has_voted(const hw_json *votes, const hw_identity *who)
{
    HW_JSON_EACH (vote, votes)
        if (who && strcmp(hw_json_get_text(vote, "reviewer_id", ""), who->name) == 0)
            return true;
    return false;
}

/* ---- Reading ---- */

int hw_approvals_count(const char *state_dir, hw_error *err)
{
    HW_AUTO(hw_store) *store = NULL;
    int rc = hw_store_new(state_dir, &store, err);
    return rc < 0 ? rc : hw_approval_queue_count(store, err);
}

int hw_approvals_list(const char *state_dir, char **requests_json, hw_error *err)
{
    HW_AUTO(hw_store) *store = NULL;
    HW_AUTO(hw_json) *requests = NULL;
    int rc = hw_store_new(state_dir, &store, err);
    if (rc == 0)
        rc = hw_approval_queue_list(store, &requests, err);
    HW_JSON_EACH (request, requests) {
        HW_AUTO_BALLOT hw_ballot ballot = { 0 };
        rc = hw_ballot_read(store, hw_json_get_text(request, "request_id", ""), &ballot, err);
        if (rc < 0)
            return rc;
        apply_ballot(request, &ballot);
    }
    return rc < 0 ? rc : hw_operation_return(requests, requests_json, err);
}

int hw_approvals_show(hw_store *store, const char *request_id, const hw_identity *who,
                      hw_json **out, hw_error *err)
{
    AUTO_STANDING standing s = { 0 };
    int rc = load(store, request_id, &s, err);
    if (rc < 0)
        return rc;
    const hw_json *requirements = hw_json_get(s.request, "reviewers");
    bool own = is_own(s.request, who);
    bool is_refused = own || (requirements && !is_entitled(requirements, who));
    hw_json_put_bool(s.request, "own", own);
    hw_json_put_bool(s.request, "voted", has_voted(s.ballot.votes, who));
    hw_json_put_bool(s.request, "may_approve", !is_refused);
    hw_json_put_bool(s.request, "may_deny", !own && (!is_refused || !is_person(who)));
    *out = HW_TAKE(s.request);
    return 0;
}

int hw_approvals_open_file(hw_store *store, const char *request_id, const char *sha256,
                           hw_error *err)
{
    AUTO_STANDING standing s = { 0 };
    int rc = load(store, request_id, &s, err);
    if (rc < 0)
        return rc;
    HW_JSON_EACH (file, hw_json_get(s.request, "files")) {
        if (strcmp(hw_json_get_text(file, "sha256", ""), sha256) != 0)
            continue;
        int fd = open(hw_json_get_text(file, "path", ""), O_RDONLY | O_NOFOLLOW | O_CLOEXEC);
        return fd < 0 ? hw_fail_errno(err, "cannot open the request's file") : fd;
    }
    return hw_fail(err, -ENOENT, "the request has no such file");
}

typedef struct page {
    hw_json *requests, *last;
    int64_t room;
    size_t bytes;
} page;

/* Returns 1 once the page is full. */
static int add_to_page(page *p, hw_store *store, const char *request_id, const hw_identity *who,
                       hw_error *err)
{
    HW_AUTO(hw_json) *request = NULL;
    int rc = hw_approvals_show(store, request_id, who, &request, err);
    if (rc < 0)
        return rc == -EALREADY || rc == -ENOENT ? 0 : rc;
    HW_AUTO_FREE char *text = hw_json_print(request);
    if (!text)
        return hw_fail_memory(err);
    p->bytes += strlen(text);
    if (p->last && (p->room == 0 || p->bytes > PAGE_BYTES)) {
        hw_json_put_bool(p->last, "more", true);
        return 1;
    }
    p->room--;
    p->last = hw_json_append(p->requests, HW_TAKE(request));
    return p->last ? 0 : hw_fail_memory(err);
}

int hw_approvals_page(hw_store *store, const char *after, int64_t limit, const hw_identity *who,
                      hw_json **out, hw_error *err)
{
    HW_AUTO(hw_json) *requests = hw_json_new_array();
    HW_AUTO(hw_json) *ids = NULL;
    page p = { .requests = requests, .room = limit };
    int rc = 0;
    /* Those of killed runs take no place on the page, so one batch may not fill it. */
    do {
        hw_json *batch = NULL;
        rc = hw_ballot_list_waiting(store, after, limit + 1, &batch, err);
        hw_json_free(ids);
        ids = batch;
        HW_JSON_EACH (row, ids) {
            after = hw_json_get_text(row, "id", "");
            if (rc == 0)
                rc = add_to_page(&p, store, after, who, err);
        }
    } while (rc == 0 && (int64_t)hw_json_count(ids) > limit);
    if (rc < 0)
        return rc;
    *out = HW_TAKE(requests);
    return 0;
}

/* ---- Deciding ---- */

/* One reviewer's answer, on its way to being a vote or the decision. */
typedef struct voting {
    hw_store *store;
    const char *request_id;
    const hw_identity *who;
    standing now;
    hw_decision decision;
    hw_json *edit; /* the stored form of the answer's, if it changes anything */
} voting;

static void voting_clear(voting *v)
{
    standing_clear(&v->now);
    hw_decision_clear(&v->decision);
    hw_json_free(v->edit);
}

/* From the uid, not from $USER, which anyone may set. */
static void sign_as_os_user(hw_json *answer)
{
    struct passwd entry;
    struct passwd *found = NULL;
    char room[4096];
    if (getpwuid_r(getuid(), &entry, room, sizeof room, &found) != 0 || !found)
        (void)snprintf(room, sizeof room, "uid %u", getuid());
    hw_json_put_text(answer, "reviewer_id", found ? found->pw_name : room);
}

/* Checked here as well as by the run, so that a slip does not use up the request. */
static int read_answer(voting *v, hw_json *answer, hw_error *err)
{
    hw_decision *decision = &v->decision;
    if (hw_decision_read(decision, answer, v->now.request, err) < 0)
        return hw_wrap(err, -EINVAL, "the decision is refused");
    int rc = 0;
    if (decision->approved && decision->modified_arguments)
        rc = hw_edit_check(v->now.form, decision->modified_arguments, err);
    if (rc < 0)
        return hw_wrap(err, rc, "the request still waits, since the changed arguments do not fit");
    hw_decision_drop_votes(decision);
    if (v->who && !hw_identity_is_operator(v->who))
        hw_json_put_text(answer, "reviewer_id", v->who->name);
    else if (!decision->reviewer_id)
        sign_as_os_user(answer);
    decision->reviewer_id = hw_json_get_text(answer, "reviewer_id", NULL);
    return 0;
}

static int refuse_reviewer(const voting *v, const hw_json *requirements, hw_error *err)
{
    HW_AUTO_BUF hw_buf needed = { 0 };
    hw_reviewers_describe(&needed, requirements);
    if (is_person(v->who))
        return hw_fail(err, -EPERM,
                       "the token '%s' is in no group that may decide this: it needs %s",
                       v->who->name, hw_buf_text(&needed));
    return hw_fail(err, -EPERM,
                   "this needs the votes of %s, each with a reviewer's own token; on the command "
                   "line, give it in $HATCHWAY_TOKEN",
                   hw_buf_text(&needed));
}

/* What the tool would get after the answer's edit, with the masks still in it. */
static hw_json *edited_arguments(const voting *v, const hw_json *shown)
{
    const hw_json *bound = hw_json_get(v->now.form, "bound");
    hw_json *arguments = hw_json_new_object();
    HW_JSON_EACH (argument, v->decision.modified_arguments)
        if (!hw_json_get(bound, hw_json_key(argument)))
            hw_json_add(arguments, hw_json_key(argument), hw_json_copy(argument));
    HW_JSON_EACH (argument, shown)
        if (hw_json_get(bound, hw_json_key(argument)))
            hw_json_add(arguments, hw_json_key(argument), hw_json_copy(argument));
    HW_JSON_EACH (fallback, hw_json_get(v->now.form, "filled"))
        if (!hw_json_get(arguments, hw_json_key(fallback)))
            hw_json_add(arguments, hw_json_key(fallback), hw_json_copy(fallback));
    return arguments;
}

static int64_t revision_of(const hw_json *object)
{
    return hw_json_int(hw_json_get(object, "revision"), 0);
}

/* Sets `v->edit`, unless the answer only spells out the arguments as they are. */
static int read_edit(voting *v, hw_error *err)
{
    HW_AUTO_FREE char *text = hw_json_print(hw_json_get(v->now.request, "arguments"));
    HW_AUTO_FREE char *mask = hw_format("[redacted:%s", v->request_id);
    HW_AUTO_SHARE hw_share share = { 0 };
    HW_AUTO(hw_json) *shown = NULL;
    int rc = text && mask ? hw_share_parse_json(text, strlen(text), 1, &share, &shown, err)
                          : hw_fail_memory(err);
    if (rc < 0)
        return rc;
    HW_AUTO(hw_json) *edit = hw_json_new_object();
    const hw_json *arguments = hw_json_put(edit, "arguments", edited_arguments(v, shown));
    rc = hw_json_is_whole(edit) ? hw_json_equal(arguments, shown) : -ENOMEM;
    if (rc != 0)
        return rc < 0 ? hw_fail_memory(err) : 0;
    rc = hw_reviewers_match(hw_json_get(v->now.form, "reviewers"), arguments, mask,
                            hw_json_put(edit, "reviewers", hw_json_new_array()), err);
    hw_json_put(edit, "modified_arguments", hw_json_copy(v->decision.modified_arguments));
    hw_json_put_int(edit, "revision", revision_of(v->now.request) + 1);
    hw_json_put_text(edit, "edited_by", v->decision.reviewer_id);
    if (rc < 0 || !hw_json_is_whole(edit))
        return rc < 0 ? rc : hw_fail_memory(err);
    v->edit = HW_TAKE(edit);
    return 0;
}

/* A yes is to the arguments that its reviewer read, which another may have changed since. */
static int check_revision(const voting *v, hw_error *err)
{
    const hw_json *given = hw_json_get(v->decision.source, "revision");
    int64_t revision = revision_of(v->now.request);
    if (given && hw_json_int(given, -1) < 0)
        return hw_fail(err, -EINVAL, "`revision` must be a whole number, as the request gives it");
    bool spells_them_out = v->decision.modified_arguments && !v->edit;
    if (spells_them_out || revision_of(v->decision.source) == revision)
        return 0;
    if (revision == 0)
        return hw_fail(err, -ESTALE, "the request has not been edited, so its revision is 0");
    return hw_fail(err, -ESTALE,
                   "%s has changed the arguments; read the request again, and approve it as "
                   "revision %" PRId64,
                   hw_json_get_text(v->now.request, "edited_by", ""), revision);
}

static hw_json *new_vote(const voting *v)
{
    const char *reason = v->decision.reason;
    hw_json *vote = hw_json_new_object();
    hw_json_put_text(vote, "reviewer_id", v->who->name);
    hw_json_put(vote, "groups", hw_groups_describe(&v->who->groups));
    hw_json_put_text(vote, "at", hw_timestamp_of(hw_wall_ms()).text);
    HW_AUTO_FREE char *cut =
        reason ? strndup(reason, hw_utf8_whole_size(reason, strnlen(reason, LONGEST_VOTE_REASON)))
               : NULL;
    hw_json_put_text(vote, "reason", cut);
    return vote;
}

static int decide(const voting *v, hw_error *err)
{
    return hw_approval_queue_decide(v->store, v->request_id, v->decision.source,
                                    v->who ? v->who->submitter : NULL, err);
}

/* With the votes, and the edit that they are for. */
static int conclude(voting *v, const hw_json *votes, hw_error *err)
{
    const hw_json *edit = v->edit ?: v->now.ballot.edit;
    hw_json *answer = v->decision.source;
    hw_json_free(hw_json_take(answer, "modified_arguments"));
    v->decision.modified_arguments = NULL;
    hw_json_put(answer, "votes", hw_json_copy(votes));
    if (edit) {
        hw_json_put(answer, "modified_arguments",
                    hw_json_copy(hw_json_get(edit, "modified_arguments")));
        hw_json_put_text(answer, "edited_by", hw_json_get_text(edit, "edited_by", NULL));
    }
    return decide(v, err);
}

static int count_yes(voting *v, hw_error *err)
{
    int rc = v->decision.modified_arguments ? read_edit(v, err) : 0;
    if (rc < 0)
        return rc;
    const hw_json *requirements = hw_json_get(v->edit ?: v->now.request, "reviewers");
    if (!hw_json_get(v->now.request, "reviewers") && !hw_json_first(requirements))
        return decide(v, err);
    if (!is_person(v->who))
        return refuse_reviewer(v, requirements, err);
    rc = check_revision(v, err);
    if (rc < 0)
        return rc;
    if (!v->edit && has_voted(v->now.ballot.votes, v->who))
        return hw_fail(err, -EALREADY, "%s has approved request %s already, and counts once",
                       v->who->name, v->request_id);

    HW_AUTO(hw_json) *votes = v->edit ? hw_json_new_array() : hw_json_copy(v->now.ballot.votes);
    hw_ballot_change change = { v->edit, hw_json_append(votes, new_vote(v)), v->who->name,
                                v->who->submitter };
    if (!hw_json_is_whole(votes))
        return hw_fail_memory(err);
    if (hw_reviewers_are_met(requirements, votes, v->now.request))
        return conclude(v, votes, err);
    rc = hw_ballot_write(v->store, v->request_id, &change, err);
    return rc < 0 ? rc : 1;
}

/* Whether any entry of approval.reviewers applies to it, or could after an edit. */
static bool has_entries(const standing *s)
{
    return hw_json_get(s->request, "reviewers") || hw_json_first(hw_json_get(s->form, "reviewers"));
}

static int open_voting(voting *v, hw_lease *lock, hw_error *err)
{
    int rc = hw_ballot_lock(v->store, v->request_id, lock, err);
    return rc < 0 ? rc : load(v->store, v->request_id, &v->now, err);
}

/* Takes `answer`. */
static int vote(voting *v, hw_json *answer, hw_error *err)
{
    HW_AUTO(hw_json) *owned = answer;
    if (is_own(v->now.request, v->who))
        return hw_fail(err, -EPERM, "the request is this token's own; another must decide it");
    int rc = read_answer(v, HW_TAKE(owned), err);
    if (rc < 0)
        return rc;
    /* The operator may always say no, being able to cancel the run in any case. */
    const hw_json *requirements = hw_json_get(v->now.request, "reviewers");
    if (requirements && !is_entitled(requirements, v->who) &&
        (v->decision.approved || is_person(v->who)))
        return refuse_reviewer(v, requirements, err);
    if (v->decision.approved && has_entries(&v->now))
        return count_yes(v, err);
    return requirements ? conclude(v, v->now.ballot.votes, err) : decide(v, err);
}

int hw_approvals_answer(hw_store *store, const char *request_id, hw_json *answer,
                        const hw_identity *who, hw_error *err)
{
    HW_AUTO(hw_json) *owned = answer;
    HW_AUTO_LEASE hw_lease lock = { 0 };
    __attribute__((cleanup(voting_clear)))
    voting v = { .store = store, .request_id = request_id, .who = who };
    int rc = open_voting(&v, &lock, err);
    return rc < 0 ? rc : vote(&v, HW_TAKE(owned), err);
}

static int identify(hw_store *store, const hw_json *token, hw_identity *out, hw_error *err)
{
    const char *secret = hw_json_text(token);
    if (!secret)
        return hw_fail(err, -EINVAL, "`token` must be a string");
    hw_digest hash;
    int rc = hw_sha256(secret, strlen(secret), &hash, err);
    if (rc == 0)
        rc = hw_token_find(store, &hash, out, err);
    if (rc == 0 && !(out->roles & HW_ROLE_APPROVE))
        return hw_fail(err, -EPERM, "the token '%s' lacks the role 'approve'", out->name);
    return rc == -ENOKEY ? -EPERM : rc;
}

int hw_approvals_decide(const char *state_dir, const char *request_id, const char *decision_json,
                        hw_error *err)
{
    if (!request_id || !decision_json)
        return hw_fail(err, -EINVAL, "a request id and a decision are needed");
    HW_AUTO(hw_json) *answer = NULL;
    if (hw_json_parse_text(decision_json, &answer, err) < 0)
        return hw_wrap(err, -EINVAL, "the decision is not JSON");
    HW_AUTO(hw_json) *token =
        hw_json_is(answer, HW_JSON_OBJECT) ? hw_json_take(answer, "token") : NULL;

    HW_AUTO(hw_store) *store = NULL;
    int rc = hw_store_new(state_dir, &store, err);
    if (rc < 0)
        return rc;
    HW_AUTO_LEASE hw_lease lock = { 0 };
    hw_identity who = { 0 };
    __attribute__((cleanup(voting_clear))) voting v = { .store = store, .request_id = request_id };
    rc = open_voting(&v, &lock, err);
    /* Elsewhere a token adds nothing, and one that is set for another service must do no harm. */
    if (rc == 0 && token && has_entries(&v.now)) {
        rc = identify(store, token, &who, err);
        v.who = &who;
    }
    return rc < 0 ? rc : vote(&v, HW_TAKE(answer), err);
}
