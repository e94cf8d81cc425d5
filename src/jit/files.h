/* The kernels' source files, which the build embeds in the library. */
#pragma once
#include "base/digest.h"
#include "base/text.h"

typedef struct {
    const char *name, *text;
} tw_embedded_file;

/* Ends with a NULL name. */
extern const tw_embedded_file tw_embedded_files[];

/* Of every embedded file. */
tw_digest tw_embedded_digest(void);

/* Appends `source`, with each #include "name" replaced, the first time, by that embedded file. */
void tw_expand_includes(const char *source, tw_text *whole);
