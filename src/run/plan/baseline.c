#include "run/plan/baseline.h"

#include <inttypes.h>

#include "run/core/open_dataset.h"

#define NEWER_ROWS ", so the differences may include newer rows"

typedef struct {
    lake *lake;
    const GPtrArray *models;
} pinning;

// A step that was renamed has its record under the old id.
static producer writer_of(const planned_model *m) {
    producer own = {.kind = "step", .id = m->step->def.id};
    const producer *last = &table_version(m->stored)->producer;
    return table_writer_inputs(m->stored, &own) || !last->kind ? own : *last;
}

static const json *recorded_inputs(const planned_model *m) {
    if (!m->stored)
        return NULL;
    producer writer = writer_of(m);
    return table_writer_inputs(m->stored, &writer);
}

// The version of the input `id` that the writer's last commit to `output` read. `*out` stays NULL
// if that is not kept.
static tarn_error *open_recorded(const pinning *in, const table *output, const producer *writer,
                                 const char *id, table **out) {
    int64_t version = json_int(json_get(table_writer_inputs(output, writer), id), NO_VERSION);
    const char *identity =
        json_text_at(json_get(table_writer_provenance(output, writer), "tables"), id);
    g_autoptr(table) head = NULL;
    TRY(dataset_open_in_any_case(in->lake, NULL, id, &head));
    if (version == NO_VERSION)
        table_forget_version(head);
    else if (identity && g_strcmp0(identity, table_identity(head)) != 0)
        return NULL;
    if (version == table_version(head)->number) {
        *out = g_steal_pointer(&head);
        return NULL;
    }
    g_autoptr(tarn_error) e = table_find_version(head, version, out);
    return e && e->kind != TARN_INVALID ? g_steal_pointer(&e) : NULL;
}

static const json *definition_digest(const planned_model *m, const table *version) {
    producer writer = writer_of(m);
    return json_get(table_writer_provenance(version, &writer), "definition");
}

// While a pipeline is at work, a model is ahead of those that read it. If they all stand at one
// older version of the same definition, that one is what the plan changes.
static tarn_error *fall_back_to_readers(const pinning *in, guint index) {
    planned_model *m = in->models->pdata[index];
    const char *id = m->step->output->def.id;
    const planned_model *first = NULL;
    for (guint i = index + 1; i < in->models->len; i++) {
        const planned_model *reader = in->models->pdata[i];
        const json *read = json_get(recorded_inputs(reader), id);
        if (read && first && !json_equal(read, json_get(recorded_inputs(first), id)))
            return NULL;
        first = read ? reader : first;
    }
    int64_t version =
        first ? json_int(json_get(recorded_inputs(first), id), NO_VERSION) : NO_VERSION;
    if (version == NO_VERSION || version == table_version(m->stored)->number)
        return NULL;
    g_autoptr(table) older = NULL;
    producer writer = writer_of(first);
    TRY(open_recorded(in, first->stored, &writer, id, &older));
    if (!older || !definition_digest(m, older) ||
        !json_equal(definition_digest(m, older), definition_digest(m, m->stored)))
        return NULL;
    planned_model_note(
        m, "it is compared with its version %" PRId64 ", which its readers last read", version);
    table_free(m->stored);
    m->stored = g_steal_pointer(&older);
    return NULL;
}

static bool is_planned(const pinning *in, const char *dataset_id) {
    for (guint i = 0; i < in->models->len; i++)
        if (g_str_equal(((planned_model *)in->models->pdata[i])->step->output->def.id, dataset_id))
            return true;
    return false;
}

// Adds the versions that it has pinned to `pinned`. A dataset keeps the first pin that it gets.
static tarn_error *pin_recorded(const pinning *in, planned_model *m, const table *output,
                                const producer *writer, GPtrArray *pinned) {
    const json *read = table_writer_inputs(output, writer);
    for (size_t i = 0; i < json_count(read); i++) {
        const char *id = json_key_at(read, i);
        if (g_str_equal(id, m->step->output->def.id) || json_get(m->pins, id))
            continue;
        g_autoptr(table) t = NULL;
        TRY_AS(open_recorded(in, output, writer, id, &t), "input %s", id);
        if (!t && output == m->stored && !is_planned(in, id))
            planned_model_note(
                m, "it was built from version %s of %s, which is no longer kept" NEWER_ROWS,
                json_text(json_at(read, i)), id);
        if (!t || json_get(m->pins, table_id(t)))
            continue;
        json_add(m->pins, table_id(t), json_copy(json_at(read, i)));
        g_ptr_array_add(pinned, g_steal_pointer(&t));
    }
    return NULL;
}

// Checks and new inputs may name what lies further upstream, which has to fit the rest.
static bool reaches_past_inputs(const planned_model *m) {
    const dataset_def *output = m->step->output;
    for (size_t i = 0; i < m->step->input_count; i++)
        if (!json_get(recorded_inputs(m), m->step->inputs[i].dataset->def.id))
            return true;
    return (output->compared && output->compared->len) ||
           (output->compared_by && output->compared_by->len);
}

static tarn_error *pin_own(const pinning *in, planned_model *m) {
    g_autoptr(GPtrArray) pinned = g_ptr_array_new_with_free_func((GDestroyNotify)table_free);
    producer writer = writer_of(m);
    TRY(pin_recorded(in, m, m->stored, &writer, pinned));
    for (guint i = 0; i < pinned->len && reaches_past_inputs(m); i++) {
        const table *t = pinned->pdata[i];
        if (table_version(t)->producer.kind)
            TRY(pin_recorded(in, m, t, &table_version(t)->producer, pinned));
    }
    return NULL;
}

// What a model has not read before, it reads as the others did: a new one that is put between two
// gets the rows that its reader had.
static void borrow_pins(planned_model *m, const planned_model *other) {
    for (size_t i = 0; i < json_count(other->pins); i++) {
        const char *id = json_key_at(other->pins, i);
        if (!json_get(m->pins, id) && !json_get(recorded_inputs(m), id) &&
            !g_str_equal(id, m->step->output->def.id))
            json_add(m->pins, id, json_copy(json_at(other->pins, i)));
    }
}

// A column that the SQL names, and that `old` lacks or has in another type. Or NULL.
static const char *find_newer_column(const char *sql, const schema *old, const schema *current) {
    for (size_t i = 0; sql && old && current && i < current->column_count; i++) {
        const column *c = &current->columns[i];
        int at = schema_find(old, c->name);
        if (at >= 0 && type_equal(old->columns[at].type, c->type))
            continue;
        g_autofree char *name = g_regex_escape_string(c->name, -1);
        g_autofree char *word = g_strconcat("(?<!\\w)", name, "(?!\\w)", NULL);
        if (g_regex_match_simple(word, sql, G_REGEX_CASELESS, 0))
            return c->name;
    }
    return NULL;
}

static tarn_error *review_input(const pinning *in, planned_model *m, const dataset_def *input) {
    g_autoptr(table) current = NULL, old = NULL;
    TRY(dataset_open(in->lake, NULL, input, &current));
    const char *id = table_id(current);
    int64_t version = json_int(json_get(m->pins, id), NO_VERSION);
    if (version != NO_VERSION && version < table_version(current)->number)
        TRY(table_find_version(current, version, &old));
    const char *newer =
        old ? find_newer_column(m->step->sql, table_schema(old), table_schema(current)) : NULL;
    if (newer) {
        json_remove(m->pins, id);
        planned_model_note(
            m,
            "it names the column %s of %s, which has come or changed since version %" PRId64
                NEWER_ROWS,
            newer, id, version);
    } else if (recorded_inputs(m) && !json_get(recorded_inputs(m), input->def.id) &&
               !json_get(m->pins, id) &&
               table_version(current)->created_us > table_version(m->stored)->created_us) {
        planned_model_note(m, "its new input %s has changed since it was built" NEWER_ROWS, id);
    }
    return NULL;
}

static void note_lag(planned_model *m, const planned_model *writer) {
    const char *id = writer->step->output->def.id;
    const json *read = json_get(recorded_inputs(m), id);
    if (!read || !writer->stored)
        return;
    producer own = writer_of(m);
    const char *identity =
        json_text_at(json_get(table_writer_provenance(m->stored, &own), "tables"), id);
    if (json_int(read, NO_VERSION) != table_version(writer->stored)->number ||
        (identity && g_strcmp0(identity, table_identity(writer->stored)) != 0))
        planned_model_note(m, "it is behind its input %s" NEWER_ROWS, id);
}

static void note_other_causes(planned_model *m) {
    const step_def *step = m->step;
    producer writer = writer_of(m);
    const json *made = table_writer_provenance(m->stored, &writer);
    if (step->output->writers->len > 1)
        planned_model_note(m, "others write %s too, so it runs on a copy of the stored rows",
                           step->output->def.id);
    else if (made && step->policy.mode != MODE_SNAPSHOT)
        planned_model_note(
            m, "these are the rows of `tarn run %s --full`; a plain run keeps what it has gathered",
            step->def.id);
    else if (made && !table_is_as_writer_left(m->stored, &writer))
        planned_model_note(m, "a write, a restore or another engine has changed its stored rows");
    if (made && step->sql && step->policy.mode == MODE_SNAPSHOT &&
        !json_is_true(json_get(made, "stable")))
        planned_model_note(m, "it may give another result each time, also without an edit");
}

static tarn_error *review(const pinning *in, guint index) {
    planned_model *m = in->models->pdata[index];
    for (guint i = 0; i < index; i++) {
        const planned_model *writer = in->models->pdata[i];
        if (step_reads_output_of(m->step, writer->step)) {
            note_lag(m, writer);
            borrow_pins(m, writer);
        }
    }
    for (size_t i = 0; i < m->step->input_count; i++)
        if (!is_planned(in, m->step->inputs[i].dataset->def.id))
            TRY(review_input(in, m, m->step->inputs[i].dataset));
    note_other_causes(m);
    return NULL;
}

tarn_error *plan_pin(lake *l, const GPtrArray *models) {
    const pinning in = {l, models};
    for (guint i = models->len; i-- > 0;) {
        TRY(job_check(l->job));
        planned_model *m = models->pdata[i];
        if (!m->stored) // Its variables are not set, so it will be skipped.
            continue;
        TRY_AS(fall_back_to_readers(&in, i), "%s", m->step->def.id);
        TRY_AS(pin_own(&in, m), "%s", m->step->def.id);
        for (guint k = i + 1; k < models->len; k++)
            if (step_reads_output_of(((const planned_model *)models->pdata[k])->step, m->step))
                borrow_pins(m, models->pdata[k]);
    }
    for (guint i = 0; i < models->len; i++) {
        const planned_model *m = models->pdata[i];
        if (m->stored)
            TRY_AS(review(&in, i), "%s", m->step->def.id);
    }
    return NULL;
}
