/* The files that a run writes. Each is a temporary file until the last step, so that a failure leaves an
 * existing file as it was. */
#pragma once
#include "call.h"

typedef struct {
    const char *path; /* as typed */
    const file_format *format;
    int first_result, result_count;
    char *destination; /* absolute, and with links followed */
    unsigned mode;
    tw_text temporary; /* its path, while it exists */
} output_file;

typedef struct {
    int count;
    output_file files[TW_MAX_OUTPUTS];
} output_files;

/* Finds what can be known to fail before any work is done. Start from zero, and discard afterwards. */
tw_status choose_outputs(const call *c, output_files *outputs);
tw_status write_outputs(const call *c, output_files *outputs);
tw_status publish_outputs(output_files *outputs);
/* Removes whatever was not published. */
void discard_outputs(output_files *outputs);

/* For a file of text: finds what can be known to fail before any work is done; and writes it. */
tw_status check_destination(const char *path);
tw_status save_text(const char *path, const char *text);

/* The file that a result goes to, or NULL. */
const char *path_of_result(const output_files *outputs, int result);
