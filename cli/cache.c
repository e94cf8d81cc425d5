/* cache: looks after the compiled kernels on disk, and compiles ahead. */
#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "commands.h"
#include "jit/cache.h"
#include "show.h"

#define STALE_SECONDS 3600.0 /* a draft that is younger may still have a writer */

typedef struct {
    const request *request;
    const char *folder;
    tw_cache_file *files; /* the most recently used first */
    int count;
} survey;

typedef struct {
    int count;
    int64_t bytes;
} tally;

static void add_to(tally *t, const tw_cache_file *f) { *t = (tally){ t->count + 1, t->bytes + f->bytes }; }
static bool wants_json(const survey *s) { return s->request->given & OPTION(JSON); }
static const char *plural(int64_t count) { return count == 1 ? "" : "s"; }

static tw_status with_survey(const request *r, tw_status (*act)(const survey *, tw_text *), tw_text *out) {
    tw_arena arena = { 0 };
    tw_text folder = { 0 };
    tw_print_cache_folder(&folder);
    survey s = { r, tw_text_string(&folder) };
    tw_status status = folder.failed ? TW_OUT_OF_MEMORY() : tw_cache_survey(&arena, &s.files, &s.count);
    if (status == TW_OK)
        status = act(&s, out);
    tw_text_free(&folder);
    tw_arena_free(&arena);
    return status;
}

static void open_json(const survey *s, tw_text *out) {
    tw_text_put(out, "{\"folder\": ");
    tw_text_json_string(out, s->folder);
}

static void json_entry(const tw_cache_file *f, tw_text *out) {
    tw_text_put(out, "{\"kernel\": ");
    tw_text_json_string(out, f->label.kernel);
    tw_text_put(out, ", \"architecture\": ");
    tw_text_json_string(out, f->label.architecture);
    tw_text_printf(out, ", \"bytes\": %" PRId64 ", \"used_s\": %.3f, \"damaged\": %s, \"file\": ", f->bytes,
                   f->used_s, f->state == TW_DAMAGED_ENTRY ? "true" : "false");
    tw_text_json_string(out, f->path);
    tw_text_put(out, "}");
}

static void print_entry(const tw_cache_file *f, tw_text *out) {
    const time_t used = (time_t)f->used_s;
    struct tm local;
    char date[32];
    if (!localtime_r(&used, &local) || !strftime(date, sizeof date, "%Y-%m-%d %H:%M", &local))
        date[0] = '\0';
    tw_text_printf(out, "%-16s %10s  %-6s  %s%s\n", date, show_bytes(f->bytes).text, f->label.architecture,
                   f->label.kernel, f->state == TW_DAMAGED_ENTRY ? "(damaged)" : "");
}

/* Prints the entries, or just the damaged ones, and counts what it printed. */
static tally json_entries(const survey *s, const char *key, bool only_damaged, tw_text *out) {
    tally listed = { 0 };
    open_json(s, out);
    tw_text_printf(out, ", \"%s\": [", key);
    for (int i = 0; i < s->count; i++)
        if (only_damaged ? s->files[i].state == TW_DAMAGED_ENTRY : s->files[i].state != TW_DRAFT) {
            tw_text_put(out, listed.count ? ",\n " : "\n ");
            json_entry(&s->files[i], out);
            add_to(&listed, &s->files[i]);
        }
    tw_text_put(out, "]");
    return listed;
}

static tw_status list(const survey *s, tw_text *out) {
    tally all = { 0 };
    if (wants_json(s)) {
        all = json_entries(s, "entries", false, out);
        tw_text_printf(out, ", \"bytes\": %" PRId64 "}\n", all.bytes);
        return TW_OK;
    }
    for (int i = 0; i < s->count; i++) {
        if (s->files[i].state == TW_DRAFT)
            continue;
        if (all.count == 0)
            tw_text_printf(out, "%-16s %10s  %-6s  %s\n", "last used", "size", "for", "kernel");
        print_entry(&s->files[i], out);
        add_to(&all, &s->files[i]);
    }
    tw_text_printf(out, "%d kernel%s, %s, in %s\n", all.count, plural(all.count), show_bytes(all.bytes).text,
                   s->folder);
    return TW_OK;
}

static tw_status verify(const survey *s, tw_text *out) {
    int sound = 0, damaged = 0;
    for (int i = 0; i < s->count; i++) {
        sound += s->files[i].state == TW_SOUND_ENTRY;
        damaged += s->files[i].state == TW_DAMAGED_ENTRY;
        if (s->files[i].state == TW_DAMAGED_ENTRY && !wants_json(s))
            tw_text_printf(out, "damaged: %s\n", s->files[i].path);
    }
    if (wants_json(s)) {
        json_entries(s, "damaged", true, out);
        tw_text_printf(out, ", \"sound\": %d}\n", sound);
    } else {
        tw_text_printf(out, "%d sound and %d damaged, in %s\n", sound, damaged, s->folder);
    }
    if (damaged)
        return TW_FAIL(TW_FAILED, "%d damaged kernel%s: each is compiled again when it is next needed",
                       damaged, plural(damaged));
    return TW_OK;
}

static void print_removal(const survey *s, tally removed, tally kept, tw_text *out) {
    if (wants_json(s)) {
        open_json(s, out);
        tw_text_printf(out,
                       ", \"removed\": %d, \"removed_bytes\": %" PRId64
                       ", \"kept\": %d, \"kept_bytes\": %" PRId64 "}\n",
                       removed.count, removed.bytes, kept.count, kept.bytes);
    } else {
        tw_text_printf(out, "removed %d file%s (%s) and kept %d (%s), in %s\n", removed.count,
                       plural(removed.count), show_bytes(removed.bytes).text, kept.count,
                       show_bytes(kept.bytes).text, s->folder);
    }
}

/* Keeps the most recent entries that fit. A file that cannot be removed does not stop the rest. */
static tw_status trim(const survey *s, int64_t max_bytes, double drafts_before_s, tw_text *out) {
    tally seen = { 0 }, removed = { 0 }, kept = { 0 };
    tw_status status = TW_OK;
    for (int i = 0; i < s->count; i++) {
        const tw_cache_file *f = &s->files[i];
        if (f->state != TW_DRAFT)
            add_to(&seen, f);
        bool is_gone = f->state == TW_DRAFT ? f->used_s < drafts_before_s : seen.bytes > max_bytes;
        if (is_gone && unlink(f->path) != 0 && errno != ENOENT) {
            status = TW_FAIL(TW_FAILED, "cannot remove %s: %s", f->path, strerror(errno));
            is_gone = false;
        }
        add_to(is_gone ? &removed : &kept, f);
    }
    print_removal(s, removed, kept, out);
    return status;
}

static tw_status prune(const survey *s, tw_text *out) {
    return trim(s, s->request->max_bytes, (double)time(NULL) - STALE_SECONDS, out);
}

static tw_status clear(const survey *s, tw_text *out) { return trim(s, -1, (double)INT64_MAX, out); }

tw_status cache_list_command(const series *s, tw_text *out) { return with_survey(s->request, list, out); }
tw_status cache_verify_command(const series *s, tw_text *out) { return with_survey(s->request, verify, out); }
tw_status cache_clear_command(const series *s, tw_text *out) { return with_survey(s->request, clear, out); }

tw_status cache_prune_command(const series *s, tw_text *out) {
    if (!(s->request->given & OPTION(MAX_SIZE)))
        return TW_FAIL(TW_BAD_VALUE, "cache prune needs a size to keep, as in --max-size 200M");
    return with_survey(s->request, prune, out);
}

static tw_status build_ahead(call *c, void *argument) {
    const invocation *v = &c->on_device;
    return tw_build_ahead(v->program, v->inputs, v->input_count, v->outputs, v->output_count,
                          c->request->target);
}

tw_status cache_build_command(const series *s, tw_text *out) {
    TW_TRY(tw_cache_prepare());
    TW_TRY(for_each_call(s, build_ahead, NULL));
    const int64_t compiled = tw_stat(TW_COMPILES);
    if (s->request->given & OPTION(JSON))
        tw_text_printf(out, "{\"compiled\": %" PRId64 ", \"shapes\": %" PRId64 "}\n", compiled,
                       s->call_count);
    else
        tw_text_printf(out, "compiled %" PRId64 " kernel%s for %" PRId64 " shape%s\n", compiled,
                       plural(compiled), s->call_count, plural(s->call_count));
    if (compiled + tw_stat(TW_CACHE_HITS) == 0)
        print_notice(
            "these kernels are part of the library; for a GPU's, add a target such as --target sm_90");
    return TW_OK;
}
