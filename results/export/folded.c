#include "results/export/folded.h"

#include "common/util/alloc.h"
#include "common/util/text.h"
#include "results/record/run.h"

bool folded_export_choose(FoldedExport *export, const char *format) {
    export->is_differential = format && text_same_name(format, "folded-diff");
    return export->is_differential || (format && text_same_name(format, "folded"));
}

static bool wants_side(const FoldedExport *export, const SqlRow *row, size_t side) {
    return !export->targets->count || strings_contain(export->targets, side_name(side)) ||
           strings_contain(export->targets, column_text(row, side_name(side)));
}

static void write_profile(const FoldedExport *export, const SqlRow *row, Buf *out) {
    char *text = xstrdup(column_text(row, "stacks")), *rest = text;
    char *root = xprintf("%s %s", column_text(row, "case_name"), column_text(row, "phase"));
    for (FoldedStack stack; folded_stack_next(&rest, &stack);) {
        if (export->is_differential)
            buf_printf(out, "%s;%s %.0f %.0f\n", root, stack.frames, stack.ns[BASE], stack.ns[HEAD]);
        for (size_t side = BASE; !export->is_differential && side <= HEAD; side++)
            if (stack.ns[side] > 0 && wants_side(export, row, side))
                buf_printf(out, "%s;%s;%s %.0f\n", side_name(side), root, stack.frames, stack.ns[side]);
    }
    free(root);
    free(text);
}

void folded_export_write(const FoldedExport *export, const SqlRows *rows, Buf *out) {
    for (const SqlRow *row = rows->items; row < rows->items + rows->count; row++)
        if (!export->cases->count || strings_contain(export->cases, column_text(row, "case_name")))
            write_profile(export, row, out);
}
