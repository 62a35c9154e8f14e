#include "lake/table/tail.h"

stored_tail tail_empty(void) {
    return (stored_tail){.files = data_files_new(), .retired = g_new0(char *, 1)};
}

stored_tail tail_copy(const stored_tail *t) {
    stored_tail copy = *t;
    copy.files = data_files_copy(t->files);
    copy.retired = g_strdupv(t->retired);
    return copy;
}

void tail_clear(stored_tail *t) {
    g_clear_pointer(&t->files, g_ptr_array_unref);
    g_clear_pointer(&t->retired, g_strfreev);
}

bool tail_reads_base(const stored_tail *t) {
    return t->totals.marks > 0 || *t->retired;
}

file_layout file_layout_of_tail(const file_layout *base, const schema *s) {
    return (file_layout){.lake = base->lake, .dataset_id = base->dataset_id, .schema = s};
}
