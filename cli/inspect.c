/* The commands that run nothing: explain, emit and doctor. */
#include "commands.h"

/* Frees `text`. With --json, plain text becomes the one member of an object. */
static tw_status print_plain(const request *r, const char *key, char *text, tw_text *out) {
    if (r->given & OPTION(JSON)) {
        tw_text_printf(out, "{\"%s\": ", key);
        tw_text_json_string(out, text);
        tw_text_put(out, "}\n");
    } else {
        tw_text_put(out, text);
    }
    tw_free(text);
    return TW_OK;
}

static tw_status explain_call(call *c, tw_text *out) {
    const tw_explain_format format = c->request->given & OPTION(JSON) ? TW_EXPLAIN_JSON : TW_EXPLAIN_TEXT;
    char *text;
    TW_TRY(explain_invocation(&c->on_device, c->request->target, format, &text));
    tw_text_put(out, text);
    tw_free(text);
    return TW_OK;
}

static tw_status emit_call(call *c, tw_text *out) {
    const bool compiled = c->request->given & OPTION(COMPILE);
    char *text;
    TW_TRY(explain_invocation(&c->on_device, c->request->target,
                              compiled ? TW_EXPLAIN_COMPILER : TW_EXPLAIN_SOURCE, &text));
    return print_plain(c->request, compiled ? "report" : "source", text, out);
}

tw_status explain_command(const series *s, tw_text *out) { return report_each(s, explain_call, out); }
tw_status emit_command(const series *s, tw_text *out) { return report_each(s, emit_call, out); }

tw_status doctor_command(const series *s, tw_text *out) {
    char *text;
    TW_TRY(tw_doctor(&text));
    return print_plain(s->request, "report", text, out);
}
