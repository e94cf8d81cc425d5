#include "child.h"

#include <errno.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

extern char **environ;

static const int passed_signals[] = { SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGALRM };

static _Atomic pid_t child; /* 0 once it has ended */

/* A terminal's keys reach the child by themselves, and a second Ctrl-C often means more than the first. */
static void pass_on(int number, siginfo_t *origin, void *context) {
    const bool is_key = (number == SIGINT || number == SIGQUIT) && origin->si_code != SI_USER;
    const int error = errno;
    const pid_t target = child;
    if (target && !is_key && origin->si_pid != target)
        kill(target, number);
    errno = error;
}

/* The child gets back the signals that this command ignores for its own sake. Gives an errno. */
static int spawn(char **words, const sigset_t *mask) {
    sigset_t restored;
    sigemptyset(&restored);
    sigaddset(&restored, SIGPIPE);
    sigaddset(&restored, SIGXFSZ);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigdefault(&attributes, &restored);
    posix_spawnattr_setsigmask(&attributes, mask);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGDEF | POSIX_SPAWN_SETSIGMASK);
    pid_t started;
    const int error = posix_spawnp(&started, words[0], NULL, &attributes, words, environ);
    posix_spawnattr_destroy(&attributes);
    child = error ? 0 : started;
    return error;
}

/* Signals wait until there is a child to take them. The handlers come after it, so that it inherits what
 * our caller ignores. */
static int start(char **words) {
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &before);
    signal(SIGCHLD, SIG_DFL); /* were it ignored, the child's status would be lost */
    const int error = spawn(words, &before);
    const struct sigaction passing = { .sa_sigaction = pass_on, .sa_flags = SA_SIGINFO | SA_RESTART };
    for (int i = 0; i < TW_COUNT(passed_signals) && !error; i++)
        sigaction(passed_signals[i], &passing, NULL);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return error;
}

tw_status run_child(char **words, int *ending) {
    const int error = start(words);
    if (error)
        return TW_FAIL(error == EAGAIN || error == ENOMEM ? TW_FAILED : TW_BAD_VALUE, "cannot run '%s': %s",
                       words[0], strerror(error));
    const bool has_ended = waitpid(child, ending, 0) > 0;
    child = 0;
    return has_ended ? TW_OK : TW_FAIL(TW_FAILED, "cannot wait for '%s': %s", words[0], strerror(errno));
}

/* Nothing of ours runs at exit or dumps core: either could replace a file that the child has left. */
void end_like_child(int ending) {
    if (WIFEXITED(ending))
        _exit(WEXITSTATUS(ending));
    setrlimit(RLIMIT_CORE, &(struct rlimit){ 0 });
    signal(WTERMSIG(ending), SIG_DFL);
    raise(WTERMSIG(ending));
    _exit(128 + WTERMSIG(ending));
}
