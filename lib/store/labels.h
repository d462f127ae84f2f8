/* The labels of lineages and conversations, as objects that say what first set each. */
#pragma once

#include "store/store.h"

typedef struct hw_label_owners {
    const char *lineage, *conversation; /* either may be NULL */
    int64_t retention_ms;
} hw_label_owners;

/* Adds theirs to `labels`. Returns whether the lineage has any on record, if only an empty set. */
int hw_labels_load(hw_store *store, const hw_label_owners *owners, hw_json *labels, hw_error *err);
/* None is ever taken away. */
int hw_labels_add(hw_store *store, const hw_label_owners *owners, const hw_json *labels,
                  hw_error *err);

/* Deletes those of a few owners that have expired. Returns 1 if there may be more. */
int hw_labels_purge_batch(hw_store *store, hw_error *err);
