/* The tilewright command: its subcommands, their help, and the exit status. */
#include "command.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "commands.h"

enum { EXIT_DONE = 0, EXIT_FAILED = 1, EXIT_BAD_INPUT = 2 };

#define COMMON_OPTIONS (OPTION(JSON) | OPTION(HELP))
#define PLANNING_OPTIONS (COMMON_OPTIONS | CALL_OPTIONS | OPTION(WORKLOAD) | OPTION(CHOICES) | OPTION(PLUGIN))
#define PROGRAM_OPTIONS (PLANNING_OPTIONS | OPTION(STRICT) | OPTION(FRESH))
#define RUNNING_OPTIONS (PROGRAM_OPTIONS | OPTION(CHECK) | OPTION(PROFILE) | OPTION(TRACE))

typedef struct {
    const char *name, *summary;
    tw_status (*perform)(const series *, tw_text *out);
    option_set options;
    const char *example;    /* NULL if it takes no program */
    const char *last_words; /* of its usage, if any follow the options */
} command;

static const command commands[] = {
    { "run", "Run a program, and save or preview its results", run_command, RUNNING_OPTIONS | OPTION(OUTPUT),
      "'gelu(x @ w.T + b)' x=x.npy w=model.safetensors:NAME b=b.npy -o y.npy --check" },
    { "bench", "Time a program, or compare solvers side by side", bench_command,
      RUNNING_OPTIONS | OPTION(SOLVERS) | OPTION(ALL) | OPTION(CSV) | OPTION(PLOT),
      "'a @ b.T' a=f16:4096x4096 b=f16:4096x4096 --device cuda --solvers wgmma,general" },
    { "explain", "Say which kernels a program would run, and why", explain_command,
      PROGRAM_OPTIONS | OPTION(TARGET), "'a @ b.T' a=f16:512x768 b=f16:3072x768:const --target sm_90" },
    { "emit", "Print the source of a program's generated kernels", emit_command,
      PROGRAM_OPTIONS | OPTION(TARGET) | OPTION(COMPILE),
      "'relu(a @ b.T)' a=f16:512x768 b=f16:3072x768 --target sm_90" },
    { "tune", "Measure a program's likeliest kernels, and save the fastest", tune_command,
      PROGRAM_OPTIONS | OPTION(SECONDS) | OPTION(MIN_US) | OPTION(CUTS) | OPTION(PIN),
      "'x @ w.T' 'x=f16:128..4096*2x768' w=f16:3072x768:const --device cuda" },
    { "cache list", "List the compiled kernels on disk", cache_list_command, COMMON_OPTIONS },
    { "cache verify", "Name the damaged ones", cache_verify_command, COMMON_OPTIONS },
    { "cache prune", "Remove the least recently used, down to a size", cache_prune_command,
      COMMON_OPTIONS | OPTION(MAX_SIZE) },
    { "cache clear", "Remove them all, and keep the saved choices", cache_clear_command, COMMON_OPTIONS },
    { "cache build", "Compile a program's kernels ahead; a named target needs no GPU", cache_build_command,
      PLANNING_OPTIONS | OPTION(TARGET), "'x @ w.T' x=f16:1..8192x768 w=f16:3072x768:const --target sm_90" },
    { "doctor", "List the devices and libraries found, and how to get the missing ones", doctor_command,
      COMMON_OPTIONS | OPTION(PLUGIN) },
    { "blas", "Run another program on our gemm, gemv and syrk, and list its calls", blas_command,
      COMMON_OPTIONS, .last_words = " -- COMMAND [ARGUMENT...]" },
};

static const char inputs_help[] =
    "Inputs:\n"
    "  x=x.npy                   a NumPy file\n"
    "  w=model.safetensors:NAME  one tensor of a file; a lone tensor needs no NAME\n"
    "  alpha=0.5                 a number\n"
    "  a=f16:512x768             random data; the shape may be 'scalar'\n"
    "  a=f16:1..8192x768         a range of shapes; 8..64+8 steps, and 128..4096*2 doubles\n"
    "  Add :const to a weight, so that work on it is done once, and :nhwc for channels last.\n"
    "  Types: f64 f32 f16 bf16 f8e4m3 f8e5m2 i8 u8 i32 i64 bool\n";

static void print_overview(tw_text *out) {
    tw_text_put(out, "Tilewright turns one line of tensor math into fused kernels for the CPU or a GPU.\n\n"
                     "Usage: tilewright COMMAND [PROGRAM NAME=VALUE...] [OPTION...]\n\nCommands:\n");
    for (int i = 0; i < TW_COUNT(commands); i++)
        tw_text_printf(out, "  %-14s%s\n", commands[i].name, commands[i].summary);
    tw_text_put(out, "\nOptions:\n");
    print_options(out, OPTION(HELP) | OPTION(VERSION));
    tw_text_put(out, "\nExample:\n  tilewright run 'relu(a @ b)' a=f32:64x32 b=f32:32x16 --check\n\n"
                     "'tilewright COMMAND --help' lists a command's inputs and options.\n"
                     "Exit status: 0 done, 1 failed, 2 bad input.\n");
}

static void print_help(tw_text *out, const command *c) {
    tw_text_printf(out, "%s.\n\nUsage: tilewright %s %s[OPTION...]%s\n\n", c->summary, c->name,
                   c->example ? "PROGRAM NAME=VALUE... " : "", c->last_words ? c->last_words : "");
    if (c->example)
        tw_text_printf(out, "%s\n", inputs_help);
    tw_text_put(out, "Options:\n");
    print_options(out, c->options);
    if (c->example)
        tw_text_printf(out, "\nExample:\n  tilewright %s %s\n", c->name, c->example);
}

static tw_status find_command(const request *r, const command **found) {
    char words[128];
    snprintf(words, sizeof words, "%s%s%s", r->command ? r->command : "", r->action ? " " : "",
             r->action ? r->action : "");
    const char *name = r->command ? words : NULL;
    for (*found = commands; name && *found < commands + TW_COUNT(commands); ++*found)
        if (strcmp(name, (*found)->name) == 0)
            return TW_OK;
    if (name && strcmp(name, "cache") == 0)
        tw_set_error("cache needs an action");
    else if (name)
        tw_set_error("unknown command '%s'", name);
    else
        tw_set_error("no command is given");
    for (int i = 0; i < TW_COUNT(commands); i++)
        tw_set_error("%s%s %s", tw_last_error(), i ? "," : ": the commands are", commands[i].name);
    return TW_FAIL(TW_BAD_VALUE, "%s; see 'tilewright --help'", tw_last_error());
}

static tw_status perform(const command *chosen, const request *r, tw_text *out) {
    if (r->given & ~chosen->options)
        return TW_FAIL(TW_BAD_VALUE, "%s does not take %s: see 'tilewright %s --help'", chosen->name,
                       name_of_option(r->given & ~chosen->options), chosen->name);
    if (chosen->example && !r->program && !r->workload)
        return TW_FAIL(TW_BAD_VALUE, "%s needs a program, as in\n  tilewright %s %s", chosen->name,
                       chosen->name, chosen->example);
    if (!chosen->example && r->program)
        return TW_FAIL(TW_BAD_VALUE, "%s takes no arguments, but is given '%s'", chosen->name, r->program);
    if (r->given & OPTION(FRESH))
        tw_begin_fresh();
    series s = { r };
    tw_status status = chosen->example ? read_series(&s) : TW_OK;
    if (status == TW_OK)
        status = chosen->perform(&s, out);
    free_series(&s);
    return status;
}

static tw_status obey(char **words, tw_text *out) {
    request r = { .options.size = sizeof r.options, .tuning.size = sizeof r.tuning };
    TW_TRY(parse_request(words, ~0U, &r));
    if (r.given & OPTION(VERSION)) {
        tw_text_printf(out, "tilewright %s\n", tw_version());
        return TW_OK;
    }
    if (r.given & OPTION(HELP) && (!r.command || (strcmp(r.command, "cache") == 0 && !r.action))) {
        print_overview(out);
        return TW_OK;
    }
    const command *chosen;
    TW_TRY(find_command(&r, &chosen));
    if (!(r.given & OPTION(HELP)))
        return perform(chosen, &r, out);
    print_help(out, chosen);
    return TW_OK;
}

static tw_status refuse_output(void) {
    return TW_FAIL(TW_FAILED, "cannot write to standard output: %s", strerror(errno));
}

tw_status flush_output(tw_text *out) {
    tw_status status = tw_text_status(out);
    if (status == TW_OK && out->length && (fputs(out->data, stdout) == EOF || fflush(stdout) == EOF))
        status = refuse_output();
    tw_text_free(out);
    return status;
}

void print_notice(const char *message) { fprintf(stderr, "tilewright: %s\n", message); }

static int exit_status(tw_status status) {
    switch (status) {
    case TW_OK: return EXIT_DONE;
    case TW_BAD_VALUE:
    case TW_BAD_TYPE:
    case TW_BAD_INDEX:
    case TW_UNSUPPORTED: return EXIT_BAD_INPUT;
    default: return EXIT_FAILED;
    }
}

int tw_run_command(char **arguments) {
    /* A write that fails must return, so that it is reported and temporary files are removed. */
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    tw_listen(print_notice);

    /* Were standard output closed, the next file opened would take its place. */
    tw_text out = { 0 };
    tw_status status = fcntl(STDOUT_FILENO, F_GETFD) < 0 ? refuse_output() : obey(arguments, &out);
    if (flush_output(&out) != TW_OK)
        status = TW_FAILED;
    if (status != TW_OK)
        print_notice(tw_last_error());
    return exit_status(status);
}
