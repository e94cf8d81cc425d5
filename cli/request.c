#include "request.h"

#include <ctype.h>
#include <limits.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "api/backends.h"

static const struct {
    const char *name, *alias, *value, *help;
} options[OPTION_COUNT] = {
    [OPTION_OUTPUT] = { "--output", "-o", "FILE",
                        "a .npy for each result, or a .safetensors for each or all" },
    [OPTION_CHECK] = { "--check", .help = "compare with the slow reference solver; exit 1 on a mismatch" },
    [OPTION_TARGET] = { "--target", NULL, "NAME", "plan for hardware that need not be here, such as sm_90" },
    [OPTION_COMPILE] = { "--compile", .help = "compile the kernels, and print the compiler's report" },
    [OPTION_SECONDS] = { "--seconds", NULL, "S", "the budget for each shape (default: 10)" },
    [OPTION_MIN_US] = { "--min-us", NULL, "US", "leave alone calls estimated to be shorter (default: 10)" },
    [OPTION_CUTS] = { "--cuts", .help = "also measure unfused cuts of the program" },
    [OPTION_PIN] = { "--pin", .help = "pin the winner: it is then obeyed or fails, and is not tuned again" },
    [OPTION_MAX_SIZE] = { "--max-size", NULL, "SIZE", "how much to keep: bytes, or such as 200M or 1.5G" },
    [OPTION_WORKLOAD] = { "--workload", NULL, "FILE", "a file with a program and its inputs on each line" },
    [OPTION_DEVICE] = { "--device", NULL, "NAME", "cpu (the default), cuda[:N], opencl[:N], or a plug-in's" },
    [OPTION_SOLVER] = { "--solver", NULL, "LIST", "auto (the default), own, or names and globs, best first" },
    [OPTION_SOLVERS] = { "--solvers", NULL, "A,B", "compare these side by side, as repeating --solver does" },
    [OPTION_ALL] = { "--all", .help = "compare every candidate of the solvers" },
    [OPTION_MATH] = { "--math", NULL, "MODE", "exact (the default), tf32 or fast" },
    [OPTION_THREADS] = { "--threads", NULL, "N", "the most CPU threads to use (default: every usable core)" },
    [OPTION_INVARIANT] = { "--invariant", .help = "a row's bits do not depend on other rows or on threads" },
    [OPTION_STRICT] = { "--strict", .help = "fail where a kernel is in no cache, instead of compiling it" },
    [OPTION_CHOICES] = { "--choices", NULL, "FILE", "the file of saved choices (default: see doctor)" },
    [OPTION_FRESH] = { "--fresh", .help = "neither read nor write the kernel cache or saved choices" },
    [OPTION_PLUGIN] = { "--plugin", NULL, "FILE", "load a plug-in; may be repeated" },
    [OPTION_PROFILE] = { "--profile", .help = "print each kernel's time and share of peak" },
    [OPTION_TRACE] = { "--trace", NULL, "FILE", "write every launch as a Chrome trace" },
    [OPTION_PLOT] = { "--plot", NULL, "FILE.svg", "draw the comparison" },
    [OPTION_CSV] = { "--csv", .help = "print the comparison as CSV" },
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

static double parse_amount(const char *value, char **end) {
    const double amount = strtod(value, end);
    return *end != value && isfinite(amount) ? amount : -1;
}

static tw_status parse_budget(const char *value, double *seconds) {
    char *end;
    *seconds = parse_amount(value, &end);
    if (*seconds <= 0 || *end)
        return TW_FAIL(TW_BAD_VALUE, "--seconds is '%s', but must be a number above 0", value);
    return TW_OK;
}

static tw_status parse_threshold(const char *value, double *seconds) {
    char *end;
    const double microseconds = parse_amount(value, &end);
    if (microseconds < 0 || *end)
        return TW_FAIL(TW_BAD_VALUE, "--min-us is '%s', but must be a number, and not negative", value);
    *seconds = microseconds > 0 ? 1e-6 * microseconds : -1; /* to the library, 0 is the default */
    return TW_OK;
}

/* size := number ('K' | 'M' | 'G' | 'T')? ('B' | 'iB')? */
static tw_status parse_size(const char *value, int64_t *bytes) {
    static const char units[] = "KMGT";
    char *end;
    const double amount = parse_amount(value, &end);
    const char *unit = *end ? strchr(units, toupper((unsigned char)*end)) : NULL;
    end += unit != NULL;
    if (amount < 0 || (*end && strcasecmp(end, "B") != 0 && strcasecmp(end, "iB") != 0))
        return TW_FAIL(TW_BAD_VALUE, "--max-size is '%s', but must be a size such as 200M", value);
    *bytes = (int64_t)fmin(ldexp(amount, unit ? 10 * (int)(unit - units + 1) : 0), 0x1p62);
    return TW_OK;
}

static tw_status add_solver(request *r, solver_option option) {
    if (r->solver_count == MAX_SOLVER_OPTIONS)
        return TW_FAIL(TW_BAD_VALUE, "too many --solver options: the limit is %d", MAX_SOLVER_OPTIONS);
    r->solvers[r->solver_count++] = option;
    r->options.solver = option.text;
    return TW_OK;
}

/* Without a slash, the loader would search the system's folders and not this one. */
static tw_status load_plugin(const char *file) {
    tw_text path = { 0 };
    tw_text_printf(&path, "%s%s", strchr(file, '/') ? "" : "./", file);
    const tw_status status = path.failed ? TW_OUT_OF_MEMORY() : tw_load_plugin(path.data);
    tw_text_free(&path);
    return status;
}

static tw_status set_option(request *r, int id, const char *value) {
    if (options[id].value && !*value)
        return TW_FAIL(TW_BAD_VALUE, "%s needs a value, but is given an empty one", options[id].name);
    r->given |= 1U << id;
    switch (id) {
    case OPTION_MATH: return parse_math(value, &r->options.math);
    case OPTION_THREADS: return parse_threads(value, &r->options.threads);
    case OPTION_SECONDS: return parse_budget(value, &r->tuning.seconds);
    case OPTION_MIN_US: return parse_threshold(value, &r->tuning.min_seconds);
    case OPTION_MAX_SIZE: return parse_size(value, &r->max_bytes);
    case OPTION_SOLVER:
    case OPTION_SOLVERS: return add_solver(r, (solver_option){ value, id == OPTION_SOLVERS });
    case OPTION_PLUGIN: return load_plugin(value);
    case OPTION_DEVICE: r->device_name = value; break;
    case OPTION_CUTS: r->tuning.cuts = true; break;
    case OPTION_PIN: r->tuning.pin = true; break;
    case OPTION_STRICT: r->options.strict = true; break;
    case OPTION_CHOICES: r->options.choices = value; break;
    case OPTION_TRACE: r->trace = value; break;
    case OPTION_PLOT: r->plot = value; break;
    case OPTION_WORKLOAD:
        if (r->workload)
            return TW_FAIL(TW_BAD_VALUE, "--workload is given twice: %s and %s", r->workload, value);
        r->workload = value;
        break;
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
    else if (!r->action && strcmp(r->command, "cache") == 0)
        r->action = word;
    else if (!r->program)
        r->program = word;
    else if (r->input_count < TW_MAX_INPUTS)
        r->inputs[r->input_count++] = word;
    else
        return TW_FAIL(TW_BAD_VALUE, "too many inputs: the limit is %d", TW_MAX_INPUTS);
    return TW_OK;
}

static bool takes_child(const request *r) { return r->command && strcmp(r->command, "blas") == 0; }

tw_status parse_request(char **words, option_set allowed, request *r) {
    int at = 0;
    for (; words[at] && strcmp(words[at], "--") != 0; at++) {
        const int id = find_option(words[at]);
        if (id != TW_NONE && !(allowed >> id & 1))
            return TW_FAIL(TW_BAD_VALUE, "%s belongs on the command line", options[id].name);
        if (id != TW_NONE)
            TW_TRY(take_option(r, id, words, &at));
        else if (looks_like_option(words[at]))
            return TW_FAIL(TW_BAD_VALUE, "unknown option '%s': see --help", words[at]);
        else if (takes_child(r))
            break;
        else
            TW_TRY(take_word(r, words[at]));
    }
    for (at += words[at] && strcmp(words[at], "--") == 0; words[at] && !takes_child(r); at++)
        TW_TRY(take_word(r, words[at]));
    r->child = takes_child(r) ? words + at : NULL;
    /* Last, since a plug-in that is named after the device may be what adds it. */
    return r->device_name ? tw_parse_device(r->device_name, &r->device) : TW_OK;
}

const char *name_of_option(option_set set) { return options[__builtin_ctz(set)].name; }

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
