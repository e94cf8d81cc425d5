#include "command.h"

int main(int count, char **words) { return tw_run_command(words + (count > 0)); }
