#include "project/quality/unit_test.h"

#include "base/text.h"
#include "project/builder.h"

static const char *const keys[] = {"step", "given", "expect", "description", NULL};

static void check_rows(const options *rows, tarn_error **faults) {
    if (!options_expect(rows, OPTIONS_LIST, faults))
        return;
    for (size_t i = 0; i < rows->count; i++) {
        faults = options_faults_end(faults);
        options_expect(rows->items[i], OPTIONS_MAP, faults);
    }
}

// By the name that the SQL uses, or else by its dataset's id. -1 if there is none.
static int find_input(const step_def *step, const char *name) {
    for (size_t i = 0; i < step->input_count; i++)
        if (text_same_name(step->inputs[i].name, name))
            return (int)i;
    for (size_t i = 0; i < step->input_count; i++)
        if (step->inputs[i].dataset && text_same_name(step->inputs[i].dataset->def.id, name))
            return (int)i;
    return -1;
}

static tarn_error *unknown_input(const step_def *step, const options *rows) {
    g_autofree const char **names = g_new0(const char *, step->input_count + 1);
    for (size_t i = 0; i < step->input_count; i++)
        names[i] = step->inputs[i].name;
    options name = {
        .kind = OPTIONS_TEXT, .text = rows->key, .file = rows->file, .line = rows->line};
    return options_unknown(&name, "input", names);
}

static void read_input(test_def *test, const options *rows, tarn_error **faults) {
    int index = find_input(test->step, rows->key);
    if (index < 0)
        error_add(faults, unknown_input(test->step, rows));
    else if (test->given[index])
        error_add(faults, error_hint(options_fault(rows, "the input %s is given twice",
                                                   test->step->inputs[index].name),
                                     "put its rows in one list"));
    else
        test->given[index] = rows;
}

// An input that is left out by its name gets the rows of another that reads the same dataset, if
// those were given by the dataset's id.
static void share_rows(test_def *test, const options *given) {
    for (size_t i = 0; i < test->step->input_count; i++)
        if (!test->given[i] && test->step->inputs[i].dataset)
            test->given[i] = options_get(given, test->step->inputs[i].dataset->def.id);
}

static void read_given(project *p, test_def *test, tarn_error **faults) {
    const options *given = options_get(test->def.options, "given");
    if (test->step)
        test->given = arena_alloc(p->memory, (test->step->input_count + 1) * sizeof(options *));
    if (!options_expect(given, OPTIONS_MAP, faults))
        return;
    for (size_t i = 0; i < given->count; i++) {
        check_rows(given->items[i], faults);
        if (test->step)
            read_input(test, given->items[i], faults);
    }
    if (test->step)
        share_rows(test, given);
}

static void read_expect(test_def *test, tarn_error **faults) {
    const options *rows = test->expect = options_need(test->def.options, "expect", faults);
    check_rows(rows, faults);
    for (size_t i = 0; rows && rows->kind == OPTIONS_LIST && i < rows->count; i++)
        if (rows->items[i]->kind == OPTIONS_MAP && rows->items[i]->count == 0)
            error_add(faults, error_hint(options_fault(rows->items[i], "this row names no column"),
                                         "name one; to expect no rows, write expect: []"));
}

static void read_step(project *p, test_def *test, tarn_error **faults) {
    const options *name = options_need(test->def.options, "step", faults);
    const step_def *step = (step_def *)project_refer(p, &test->def, DEFINITION_STEP, name, faults);
    test->step = step;
    if (step && (step->run || step->engine))
        error_add(faults, error_hint(options_fault(name, "the step %s runs %s", step->def.id,
                                                   step->run ? "a program" : "on an engine"),
                                     "a unit test takes a SQL step that runs in Tarn itself"));
}

static void build(project *p, definition *d, tarn_error **faults) {
    test_def *test = (test_def *)d;
    options_allow(d->options, keys, faults);
    options_text(d->options, "description", NULL, faults);
    read_step(p, test, faults);
    read_given(p, test, faults);
    read_expect(test, faults);
}

const section test_section = {
    .heading = "tests",
    .size = sizeof(test_def),
    .keys = keys,
    .folder_is_optional = true,
    .build = build,
};
