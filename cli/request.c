#include "request.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "api/backends.h"

static const struct {
    const char *name, *alias, *value, *help;
} options[OPTION_COUNT] = {
    [OPTION_OUTPUT] = { "--output", "-o", "FILE",
                        "a .npy for each result, or a .safetensors for each or all" },
    [OPTION_CHECK] = { "--check", .help = "compare with the slow reference solver; exit 1 on a mismatch" },
    [OPTION_TARGET] = { "--target", NULL, "NAME", "plan for hardware that need not be here, such as sm_90" },
    [OPTION_COMPILE] = { "--compile", .help = "compile the kernels, and print the compiler's report" },
    [OPTION_DEVICE] = { "--device", NULL, "NAME", "cpu (the default), cuda or cuda:N" },
    [OPTION_SOLVER] = { "--solver", NULL, "LIST", "auto (the default), own, or names and globs, best first" },
    [OPTION_MATH] = { "--math", NULL, "MODE", "exact (the default), tf32 or fast" },
    [OPTION_THREADS] = { "--threads", NULL, "N", "the most CPU threads to use (default: every usable core)" },
    [OPTION_INVARIANT] = { "--invariant", .help = "a row's bits do not depend on other rows or on threads" },
    [OPTION_JSON] = { "--json", .help = "print one JSON object" },
    [OPTION_HELP] = { "--help", "-h", .help = "print this help" },
    [OPTION_VERSION] = { "--version", .help = "print the version" },
};

static bool spells(const char *word, const char *name) {
    return name && strcspn(word, "=") == strlen(name) && strncmp(word, name, strlen(name)) == 0;
}

static int find_option(const char *word) {
    for (int id = 0; id < OPTION_COUNT; id++)
        if (spells(word, options[id].name) || spells(word, options[id].alias))
            return id;
    return TW_NONE;
}

/* A program may start with '-', as "-a @ b" does, so only --some-name is taken for a mistyped option. */
static bool looks_like_option(const char *word) {
    return strncmp(word, "--", 2) == 0 && strspn(word, "-_abcdefghijklmnopqrstuvwxyz") == strcspn(word, "=");
}

static tw_status parse_math(const char *value, tw_math *math) {
    static const char *const names[] = {
        [TW_MATH_EXACT] = "exact", [TW_MATH_TF32] = "tf32", [TW_MATH_FAST] = "fast"
    };
    for (int i = 0; i < TW_COUNT(names); i++)
        if (strcmp(value, names[i]) == 0) {
            *math = (tw_math)i;
            return TW_OK;
        }
    return TW_FAIL(TW_BAD_VALUE, "--math is '%s', but must be exact, tf32 or fast", value);
}

static tw_status parse_threads(const char *value, int *threads) {
    char *end;
    const long long count = strtoll(value, &end, 10);
    if (end == value || *end || count < 0 || count > INT_MAX)
        return TW_FAIL(TW_BAD_VALUE, "--threads is '%s', but must be a count, or 0 for every core", value);
    *threads = (int)count;
    return TW_OK;
}

static tw_status set_option(request *r, int id, const char *value) {
    r->given |= 1U << id;
    switch (id) {
    case OPTION_DEVICE: return tw_parse_device(value, &r->device);
    case OPTION_MATH: return parse_math(value, &r->options.math);
    case OPTION_THREADS: return parse_threads(value, &r->options.threads);
    case OPTION_SOLVER: r->options.solver = value; break;
    case OPTION_INVARIANT: r->options.invariant = true; break;
    case OPTION_TARGET: r->target = value; break;
    case OPTION_OUTPUT:
        if (r->output_count == TW_MAX_OUTPUTS)
            return TW_FAIL(TW_BAD_VALUE, "too many outputs: the limit is %d", TW_MAX_OUTPUTS);
        r->outputs[r->output_count++] = value;
        break;
    default: break;
    }
    return TW_OK;
}

/* Moves `*at` on if the value is the next word. */
static tw_status take_option(request *r, int id, char **argv, int *at) {
    const char *word = argv[*at], *equals = strchr(word, '=');
    if (!options[id].value)
        return equals ? TW_FAIL(TW_BAD_VALUE, "%s takes no value", options[id].name) : set_option(r, id, "");
    if (equals)
        return set_option(r, id, equals + 1);
    const char *value = argv[++*at];
    if (!value || find_option(value) != TW_NONE)
        return TW_FAIL(TW_BAD_VALUE, "%s needs a value: %s %s", word, word, options[id].value);
    return set_option(r, id, value);
}

static tw_status take_word(request *r, const char *word) {
    if (!r->command)
        r->command = word;
    else if (!r->program)
        r->program = word;
    else if (r->input_count < TW_MAX_INPUTS)
        r->inputs[r->input_count++] = word;
    else
        return TW_FAIL(TW_BAD_VALUE, "too many inputs: the limit is %d", TW_MAX_INPUTS);
    return TW_OK;
}

tw_status parse_request(int argc, char **argv, request *r) {
    *r = (request){ .options.size = sizeof r->options };
    int at = 1;
    for (; at < argc && strcmp(argv[at], "--") != 0; at++) {
        const int id = find_option(argv[at]);
        if (id != TW_NONE)
            TW_TRY(take_option(r, id, argv, &at));
        else if (looks_like_option(argv[at]))
            return TW_FAIL(TW_BAD_VALUE, "unknown option '%s': see --help", argv[at]);
        else
            TW_TRY(take_word(r, argv[at]));
    }
    while (++at < argc)
        TW_TRY(take_word(r, argv[at]));
    return TW_OK;
}

tw_status refuse_other_options(const request *r, option_set allowed) {
    for (int id = 0; id < OPTION_COUNT; id++)
        if ((r->given & ~allowed) >> id & 1)
            return TW_FAIL(TW_BAD_VALUE, "%s does not take %s: see 'tilewright %s --help'", r->command,
                           options[id].name, r->command);
    return TW_OK;
}

void print_options(tw_text *out, option_set set) {
    for (int id = 0; id < OPTION_COUNT; id++) {
        if (!(set >> id & 1))
            continue;
        const char *alias = options[id].alias, *value = options[id].value;
        char usage[32];
        snprintf(usage, sizeof usage, "%s%s%s %s", alias ? alias : "", alias ? ", " : "", options[id].name,
                 value ? value : "");
        tw_text_printf(out, "  %-19s%s\n", usage, options[id].help);
    }
}
