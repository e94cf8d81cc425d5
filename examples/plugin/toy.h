/* An example plug-in: a device named "toy", whose memory is the host's, and one solver for it. */
#pragma once
#include <tilewright/plugin.h>

extern const tw_host *host;
extern const tw_solver toy_solver;
