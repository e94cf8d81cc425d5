/* Another program, run in this one's place as far as its caller can tell. */
#pragma once
#include "base/status.h"

/* Runs words[0], passes signals on to it, and waits. `ending` is as waitpid gives it. */
tw_status run_child(char **words, int *ending);

/* Ends this process with the same exit status, or by the same signal. */
_Noreturn void end_like_child(int ending);
