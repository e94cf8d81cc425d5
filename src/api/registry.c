#include "api/registry.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>

#include "backends/cpu/backend.h"
#include "backends/cuda/backend.h"
#include "backends/opencl/backend.h"
#include "base/lock.h"
#include "base/pool.h"
#include "base/settings.h"
#include "plan/filter.h"
#include "plan/profile.h"

enum { MAX_BACKENDS = 16, MAX_PLUGINS = 64, MAX_NAME = 24 };

/* Written under TW_LOCK_REGISTRY. An entry is complete before its count admits it, so readers need no lock.
 */
static const tw_backend *backends[MAX_BACKENDS];
static tw_solver solvers[TW_MAX_SOLVERS];
static _Atomic int backend_count, solver_count;

int tw_backend_count(void) { return backend_count; }
const tw_backend *tw_backend_of(int kind) { return backends[kind]; }
int tw_solver_count(void) { return solver_count; }
const tw_solver *tw_solvers(void) { return solvers; }

/* Names go unquoted into solver lists, saved choices and JSON. */
static tw_status check_name(const char *name) {
    if (!name || !*name || strlen(name) > MAX_NAME ||
        name[strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789_.")])
        return TW_FAIL(TW_BAD_VALUE, "the name '%s' must be up to %d of a-z, 0-9, '_' and '.'",
                       name ? name : "", MAX_NAME);
    return TW_OK;
}

static tw_status add_solver(const tw_solver *solver) {
    TW_TRY(check_name(solver->name));
    for (int i = 0; i < TW_MAX_KNOBS && solver->knob_names[i]; i++)
        TW_TRY(check_name(solver->knob_names[i]));
    if (!solver->propose || !solver->bind || !solver->render != !solver->compile)
        return TW_FAIL(TW_BAD_VALUE,
                       "the solver %s needs propose and bind, and both or neither of render and compile",
                       solver->name);
    if (solver->device < 0 || (int)solver->device >= backend_count)
        return TW_FAIL(TW_BAD_VALUE, "the solver %s is for an unknown device", solver->name);
    for (int i = 0; i < solver_count; i++)
        if (strcmp(solvers[i].name, solver->name) == 0)
            return TW_FAIL(TW_BAD_VALUE, "there is a solver named %s already", solver->name);
    if (solver_count == TW_MAX_SOLVERS)
        return TW_FAIL(TW_BAD_VALUE, "there is room for only %d solvers", TW_MAX_SOLVERS);
    solvers[solver_count] = *solver;
    solvers[solver_count].file = solver->file ? solver->file : "a plug-in";
    solver_count++;
    return TW_OK;
}

static tw_status list_backend(const tw_backend *backend) {
    backends[backend_count] = backend;
    backend_count++;
    for (const tw_solver *const *listed = backend->solvers; listed && *listed; listed++) {
        tw_solver solver = **listed;
        solver.device = backend->kind;
        TW_TRY(add_solver(&solver));
    }
    return TW_OK;
}

static tw_status add_backend(tw_backend *backend) {
    TW_TRY(check_name(backend->name));
    if (!backend->open || !backend->describe || !backend->diagnose || !backend->target_names)
        return TW_FAIL(TW_BAD_VALUE, "the back end %s needs open, describe, diagnose and target_names",
                       backend->name);
    for (int kind = 0; kind < backend_count; kind++)
        if (strcmp(backends[kind]->name, backend->name) == 0)
            return TW_FAIL(TW_BAD_VALUE, "there is a device named %s already", backend->name);
    if (backend_count == MAX_BACKENDS)
        return TW_FAIL(TW_BAD_VALUE, "there is room for only %d kinds of device", MAX_BACKENDS);
    backend->kind = (tw_device_kind)backend_count;
    return list_backend(backend);
}

static int arity_of(tw_op op) { return tw_ops[op].arity; }

static const tw_host host = {
    .add_backend = add_backend,
    .add_solver = add_solver,
    .offer = tw_offer,
    .object = tw_object,
    .keep = tw_offers_keep,
    .buffer = tw_offers_buffer,
    .clone = tw_problem_clone,
    .set_error = tw_set_error,
    .print = tw_text_printf,
    .parallel_for = tw_parallel_for,
    .load = tw_load,
    .store = tw_store,
    .cast = tw_cast,
    .evaluate = tw_evaluate,
    .arity = arity_of,
    .size = tw_type_size,
};

/* Starting the same plug-in again does nothing. */
static tw_status start_plugin(const tw_plugin *plugin) {
    static const tw_plugin *started[MAX_PLUGINS];
    if (plugin->layout != TW_PLUGIN_LAYOUT)
        return TW_FAIL(TW_BAD_VALUE,
                       "it was built for another layout of tilewright/plugin.h: rebuild it for version %s",
                       TW_VERSION);
    tw_lock(TW_LOCK_REGISTRY);
    int place = 0;
    while (place < MAX_PLUGINS - 1 && started[place] && started[place] != plugin)
        place++;
    const tw_status status = started[place] == plugin ? TW_OK : plugin->start(&host);
    if (status == TW_OK)
        started[place] = plugin;
    tw_unlock(TW_LOCK_REGISTRY);
    return status;
}

static tw_status load_plugin(const char *path) {
    void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    if (!library)
        return TW_FAIL(TW_BAD_VALUE, "cannot load a plug-in: %s", dlerror());
    const tw_plugin *plugin = dlsym(library, "tw_this_plugin");
    const tw_status status =
        plugin ? start_plugin(plugin) : TW_FAIL(TW_BAD_VALUE, "it does not say TW_PLUGIN(...)");
    return status == TW_OK ? TW_OK : TW_FAIL(status, "the plug-in %s: %s", path, tw_last_error());
}

static tw_status fill_registry(void) {
    TW_TRY(list_backend(&tw_cpu_backend));
    TW_TRY(list_backend(&tw_cuda_backend));
    TW_TRY(list_backend(&tw_opencl_backend));
    for (const char *list = tw_setting("TILEWRIGHT_PLUGINS"); list && *list; list += *list == ':') {
        char path[1024];
        const size_t length = strcspn(list, ":");
        snprintf(path, sizeof path, "%.*s", (int)length, list);
        list += length;
        if (length)
            TW_TRY(load_plugin(path));
    }
    return TW_OK;
}

static char failure[1024];

static void start(void) {
    tw_start_watchers();
    if (fill_registry() != TW_OK)
        snprintf(failure, sizeof failure, "TILEWRIGHT_PLUGINS: %s", tw_last_error());
}

tw_status tw_start_registry(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start);
    return *failure ? TW_FAIL(TW_BAD_VALUE, "%s", failure) : TW_OK;
}

tw_status tw_add_plugin(const tw_plugin *plugin) {
    TW_TRY(tw_start_registry());
    return plugin ? start_plugin(plugin) : TW_FAIL(TW_BAD_VALUE, "plugin is NULL");
}

tw_status tw_load_plugin(const char *path) {
    TW_TRY(tw_start_registry());
    return path && *path ? load_plugin(path) : TW_FAIL(TW_BAD_VALUE, "the plug-in's path is empty");
}
