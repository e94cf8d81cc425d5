#include "ir/graph.h"

#include <string.h>

void tw_graph_free(tw_graph *graph) { tw_arena_free(&graph->arena); }

static bool continues_character(char byte) { return (byte & 0xC0) == 0x80; }

void tw_point_at(const tw_graph *graph, int position) {
    enum { MARGIN = 60 }; /* of a long line, show this much on each side */
    const char *at = graph->text + position, *start = at;
    while (start > graph->text && start[-1] != '\n' && (at - start < MARGIN || continues_character(*start)))
        start--;
    const char *end = at + tw_min((int64_t)strcspn(at, "\r\n"), MARGIN);
    while (end > at && continues_character(*end))
        end--;

    char line[2 * MARGIN + 8] = { 0 };
    int column = 0, line_number = 1;
    for (size_t i = 0; start + i < end && i < sizeof line - 1; i++) {
        line[i] = (char)((unsigned char)start[i] < ' ' ? ' ' : start[i]);
        column += start + i < at && !continues_character(start[i]);
    }
    for (const char *c = graph->text; c < at; c++)
        line_number += *c == '\n';
    if (strchr(graph->text, '\n'))
        tw_set_error("line %d: %s", line_number, tw_last_error());
    tw_set_error("%s\n  %s\n  %*s^", tw_last_error(), line, column, "");
}
