/* Which blocks of a reply that has several are its program. */
#pragma once

#include "base/json/json.h"

#define HW_MAX_PIECES 16

/* What the prose between two blocks says of the second. It can only keep something from running. */
typedef enum hw_lead {
    HW_LEAD_PLAIN,
    HW_LEAD_CORRECTION,
    HW_LEAD_ASIDE, /* "If you want all of them refunded:" */
} hw_lead;

hw_lead hw_lead_of(const char *prose);

typedef struct hw_piece {
    const char *code; /* dedented */
    hw_lead lead;
} hw_piece;

/*
 * Gives the first of the pieces to run: 0 for a program in parts, or the last one for a draft and
 * its final form. -1 if it is not clear, since a wrong guess could repeat an effect or skip a
 * check. `tools` are their descriptions.
 */
int hw_pieces_choose(const hw_piece *pieces, int count, const hw_json *tools);
