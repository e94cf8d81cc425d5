/* A selection as words, and back: how choices are saved, and how tuning asks for a candidate. */
#pragma once
#include "plan/select.h"

/* One of TW_FUSION_LETTERS for each product, or "-". */
void tw_print_cuts(tw_text *text, const tw_fusion *fusions, int count);
/* The candidate for each piece of the cut, or "-"; `substitute` stands in for that of the piece `at`. */
void tw_print_kernels(tw_text *text, const tw_selection *selection, int at, const tw_option *substitute);

/* The selection that these words describe. TW_UNSUPPORTED says that it is not on offer, and why. */
tw_status tw_follow_words(const tw_program *program, const tw_job *job, const tw_target *target,
                          const char *cuts, const char *kernels, tw_selection *selection);

/* Fills in what a saved choice for this job is filed under, and gives the file. It lives in the job's arena.
 */
tw_status tw_file_under(const tw_program *program, const tw_job *job, const tw_target *target,
                        tw_saved_choice *choice, const char **path);

/* Completes a choice that is filed, and gives its selection. Its basis is TW_PREDICTED if none applies. */
tw_status tw_recall(const tw_program *program, const tw_job *job, const tw_target *target, const char *path,
                    tw_saved_choice *saved, tw_selection *selection);

/* The saved choice if there is one, and else the prediction. */
tw_status tw_choose(const tw_program *program, const tw_job *job, const tw_target *target,
                    tw_selection *selection);
