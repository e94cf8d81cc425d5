/* The whole command as a function, so that the Python package can run it beside its own solvers. */
#pragma once

/* `arguments` follow the command's name, and end with NULL. Gives the exit status. It takes over the
 * process's signals and listener, so call it once. */
int tw_run_command(char **arguments);
