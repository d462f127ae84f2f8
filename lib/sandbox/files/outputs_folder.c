/* The outputs from a workspace that the host can see. Its guest may still be running. */
#include <fcntl.h>
#include <string.h>
#include <sys/param.h>
#include <time.h>

#include "sandbox/files/entry.h"
#include "sandbox/files/outputs.h"

#define LONGEST_TICK_MS 20

typedef struct survey {
    hw_outputs *outputs;
    const hw_inventory *before;
    hw_inventory after;
} survey;

static int64_t nanoseconds(struct timespec time)
{
    return time.tv_sec * 1000 * HW_NS_PER_MS + time.tv_nsec;
}

/* A guest that contrives a collision hides only its own file. */
static uint64_t mix(uint64_t hash, uint64_t word)
{
    hash = (hash ^ word) * UINT64_C(0x9E3779B97F4A7C15);
    return hash ^ (hash >> 32);
}

static uint64_t stamp_of(const hw_found *found)
{
    const struct stat *status = &found->status;
    uint64_t hash = 0;
    for (const char *c = found->path; *c; c++)
        hash = mix(hash, (unsigned char)*c);
    if (S_ISDIR(status->st_mode))
        return hash;
    hash = mix(mix(hash, status->st_ino), (uint64_t)status->st_size);
    return mix(hash, (uint64_t)nanoseconds(status->st_ctim));
}

static int compare_stamps(const void *a, const void *b)
{
    return memcmp(a, b, sizeof(uint64_t));
}

static bool is_news(survey *s, const hw_found *found)
{
    uint64_t stamp = stamp_of(found);
    hw_buf_add(&s->after.stamps, &stamp, sizeof stamp);
    s->after.newest_ns = MAX(s->after.newest_ns, nanoseconds(found->status.st_ctim));
    const hw_buf *known = &s->before->stamps;
    return !bsearch(&stamp, hw_buf_text(known), known->size / sizeof stamp, sizeof stamp,
                    compare_stamps);
}

static int visit(void *context, const hw_found *found, hw_error *err)
{
    survey *s = context;
    if (!is_news(s, found))
        return 0;
    HW_AUTO_FD int fd = -1;
    hw_entry entry = { .path = found->path, .mode = S_IFDIR };
    hw_error why;
    if (found->fault)
        hw_outputs_refuse(s->outputs, found->path, found->status.st_mode, found->fault);
    else if (S_ISREG(found->status.st_mode) && hw_found_open(found, &fd, &entry, &why) < 0)
        hw_outputs_refuse(s->outputs, found->path, S_IFREG, why.message);
    else
        return hw_outputs_offer(s->outputs, &entry, err);
    return 0;
}

void hw_outputs_from_folder(hw_outputs *outputs, const char *path, const char *const *ignored,
                            hw_inventory *inventory)
{
    survey s = { .outputs = outputs, .before = inventory };
    hw_walk walk = {
        .visit = visit,
        .context = &s,
        .ignored = ignored,
        .names_left = hw_outputs_max_names(outputs->limits),
        .deadline = outputs->deadline,
    };
    hw_error why;
    HW_AUTO_FD int fd = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (hw_walk_run(&walk, fd, &why) < 0)
        hw_outputs_give_up(outputs, why.message);
    hw_buf *stamps = &s.after.stamps;
    if (stamps->size > 0)
        qsort(stamps->data, stamps->size / sizeof(uint64_t), sizeof(uint64_t), compare_stamps);
    hw_inventory_clear(inventory);
    *inventory = s.after;
}

void hw_inventory_settle(const hw_inventory *inventory)
{
    struct timespec now;
    for (int waited_ms = 0; waited_ms < LONGEST_TICK_MS; waited_ms++) {
        if (clock_gettime(CLOCK_REALTIME_COARSE, &now) < 0 ||
            nanoseconds(now) > inventory->newest_ns)
            return;
        (void)poll(NULL, 0, 1);
    }
}

void hw_inventory_clear(hw_inventory *inventory)
{
    hw_buf_clear(&inventory->stamps);
}
