#include "profile.h"

#include <stdio.h>

#include "save.h"

/* JSON or CSV must be all that standard output holds. */
static void print_table(const request *r, const char *table, tw_text *out) {
    if (r->given & (OPTION(JSON) | OPTION(CSV)))
        fputs(table, stderr);
    else
        tw_text_printf(out, "\n%s", table);
}

tw_status begin_profile(const request *r) {
    if (r->trace)
        TW_TRY(check_destination(r->trace));
    return wants_profile(r) ? tw_begin_profile() : TW_OK;
}

tw_status end_profile(const request *r, tw_status status, tw_text *out) {
    if (!wants_profile(r))
        return status;
    if (status != TW_OK) {
        tw_end_profile(NULL, NULL, NULL);
        return status;
    }
    char *table = NULL, *trace = NULL;
    status = tw_end_profile(&table, NULL, r->trace ? &trace : NULL);
    if (status == TW_OK && r->given & OPTION(PROFILE))
        print_table(r, table, out);
    if (status == TW_OK && r->trace)
        status = save_text(r->trace, trace);
    tw_free(table);
    tw_free(trace);
    return status;
}
