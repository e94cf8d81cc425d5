/* Contests as an SVG: a group of bars for each call, and in it a bar for each contender's speed. */
#include <math.h>
#include <string.h>

#include "standings.h"

/* In pixels. The font has a fixed width, so that text can be measured by counting. */
enum {
    MARGIN = 16,
    LETTER = 8,
    ROW = 20,
    BAR_HEIGHT = 14,
    GROUP_GAP = 10,
    LONGEST_BAR = 400,
    CAPTION = 52 * LETTER
};

/* Okabe and Ito's, which colour-blind readers can tell apart. Their vermilion is kept for wrong results. */
static const char *const colours[] = { "#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9" };
#define WRONG_COLOUR "#D55E00"

typedef struct {
    int bars_x, width, height;
    double top_flops_per_s;
} layout;

/* 0 if the character here is malformed, or is one that XML forbids. */
static int character_length(const char *text) {
    uint32_t code;
    const int length = tw_decode_utf8(text, &code);
    return length && code >= ' ' && code != 0xFFFE && code != 0xFFFF ? length : 0;
}

static void print_escaped(tw_text *svg, const char *text) {
    for (int length; *text; text += length ? length : 1) {
        length = character_length(text);
        if (strchr("<>&", *text))
            tw_text_printf(svg, "&#%d;", *text);
        else
            tw_text_append(svg, length ? text : " ", length ? (size_t)length : 1);
    }
}

static void draw_text(tw_text *svg, int x, int y, const char *attributes, const char *text) {
    tw_text_printf(svg, "<text x=\"%d\" y=\"%d\"%s>", x, y + BAR_HEIGHT - 3, attributes);
    print_escaped(svg, text);
    tw_text_put(svg, "</text>\n");
}

static layout lay_out(const contest *contests, int count) {
    layout l = { .height = 2 * MARGIN + ROW };
    for (int at = 0; at < count; at++) {
        const contest *t = &contests[at];
        l.width = (int)tw_max(l.width, 2 * MARGIN + LETTER * (int)strlen(t->label));
        l.height += GROUP_GAP + ROW * (1 + t->count);
        for (int i = 0; i < t->count; i++) {
            l.bars_x = (int)tw_max(l.bars_x, 2 * MARGIN + LETTER * (int)strlen(t->contenders[i].name));
            l.top_flops_per_s = fmax(l.top_flops_per_s, t->contenders[i].flops_per_s);
        }
    }
    l.width = (int)tw_max(l.width, l.bars_x + LONGEST_BAR + CAPTION);
    return l;
}

/* Products share one scale. A call without any is drawn against its own fastest contender. */
static double share_of(const layout *l, const contest *t, const contender *one) {
    if (one->flops_per_s > 0)
        return one->flops_per_s / l->top_flops_per_s;
    double fastest = one->ratio;
    for (int i = 0; i < t->count; i++)
        fastest = was_timed(&t->contenders[i]) ? fmin(fastest, t->contenders[i].ratio) : fastest;
    return one->ratio > 0 ? fastest / one->ratio : 1;
}

static void draw_contender(tw_text *svg, const layout *l, const contest *t, int index, int y) {
    const contender *one = &t->contenders[index];
    draw_text(svg, l->bars_x - LETTER, y, " text-anchor=\"end\"", one->name);
    if (!was_timed(one)) {
        draw_text(svg, l->bars_x, y, " fill=\"#666\"", standing_names[one->standing]);
        return;
    }
    const int length = (int)fmax(1, LONGEST_BAR * share_of(l, t, one));
    const shown ratio = show_ratio(t, one);
    tw_text_printf(svg, "<rect x=\"%d\" y=\"%d\" width=\"%d\" height=\"%d\" fill=\"%s\"/>\n", l->bars_x, y,
                   length, BAR_HEIGHT,
                   one->standing == WRONG ? WRONG_COLOUR : colours[index % TW_COUNT(colours)]);
    tw_text caption = { 0 };
    tw_text_printf(&caption, "%s%s", one->standing == WRONG ? "WRONG, " : "",
                   show_seconds(one->timing.median_s).text);
    if (one->flops_per_s > 0)
        tw_text_printf(&caption, ", %s", show_speed(one->flops_per_s).text);
    if (*ratio.text)
        tw_text_printf(&caption, ", %s", ratio.text);
    draw_text(svg, l->bars_x + length + LETTER, y, "", tw_text_string(&caption));
    svg->failed |= caption.failed;
    tw_text_free(&caption);
}

void print_contests_plot(tw_text *svg, const contest *contests, int count) {
    const layout l = lay_out(contests, count);
    tw_text_printf(
        svg,
        "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%d\" viewBox=\"0 0 %d %d\" "
        "font-family=\"monospace\" font-size=\"13\">\n"
        "<rect width=\"100%%\" height=\"100%%\" fill=\"white\"/>\n",
        l.width, l.height, l.width, l.height);
    draw_text(svg, MARGIN, MARGIN, " fill=\"#666\"", "Speed at the median time: a longer bar is faster.");
    for (int at = 0, y = MARGIN; at < count; at++) {
        y += ROW + GROUP_GAP;
        draw_text(svg, MARGIN, y, " font-weight=\"bold\"", contests[at].label);
        for (int i = 0; i < contests[at].count; i++) {
            y += ROW;
            draw_contender(svg, &l, &contests[at], i, y);
        }
    }
    tw_text_put(svg, "</svg>\n");
}
