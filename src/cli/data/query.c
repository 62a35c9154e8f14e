// `tarn query`.
#include "base/text.h"
#include "cli/invocation/flags.h"
#include "cli/terminal/terminal.h"
#include "cli/terminal/words.h"
#include "codec/print/encode.h"
#include "engine/output/rows_file.h"
#include "ops/data/rows.h"

// OUTPUT_NONE stands for a table.
static tarn_error *choose_form(const invocation *call, output_form *out) {
    static const char *const names[] = {OUTPUT_FORMAT_NAMES, "table", NULL};
    const char *path = flag_text(call, "--output");
    *out = output_form_of_name(path ?: "");
    int format = (int)(call->json && out->format == OUTPUT_NONE ? OUTPUT_JSONL : out->format);
    TRY(flag_choice(call, "--format", names, &format));
    out->format = (output_format)format;
    out->for_spreadsheet = flag_given(call, "--no-formulas");
    tarn_error *misnamed =
        output_form_check(*out, path ?: "", call->json || flag_given(call, "--format"));
    if (misnamed) {
        g_autofree char *message = misnamed->message;
        misnamed->message = g_strconcat("--output ", message, NULL);
        return misnamed;
    }
    if (call->json && !path && format != OUTPUT_JSONL)
        return error_new(TARN_INVALID, "--json and --format %s disagree", names[format]);
    if (out->for_spreadsheet && format != OUTPUT_CSV)
        return error_hint(error_new(TARN_INVALID, "--no-formulas applies only to CSV"),
                          "add --format csv");
    if ((format == OUTPUT_PARQUET || format == OUTPUT_XLSX) && terminal_is_interactive())
        return error_hint(error_new(TARN_INVALID, "a terminal cannot show %s",
                                    format == OUTPUT_XLSX ? "a workbook" : "Parquet"),
                          "add --output FILE");
    return NULL;
}

static tarn_error *print_text(job *j, row_reader *q, output_format format, bool for_spreadsheet) {
    g_autoptr(schema) columns = schema_with_distinct_names(row_reader_schema(q));
    g_autoptr(grid) g = format == OUTPUT_NONE ? terminal_grid() : NULL;
    // A query that fails at once prints nothing, not even its heading.
    g_autoptr(batch) b = NULL;
    TRY(row_reader_next(q, &b));
    if (g)
        grid_add_schema(g, row_reader_schema(q));
    if (format == OUTPUT_CSV)
        encode_csv_header(terminal_buffer(), columns, for_spreadsheet);

    int64_t rows = 0;
    while (b) {
        batch renamed = *b;
        renamed.schema = columns;
        if (g)
            grid_add_batch(g, b);
        else if (format == OUTPUT_CSV)
            encode_csv(j, terminal_buffer(), b, for_spreadsheet);
        else
            encode_jsonl(terminal_buffer(), &renamed);
        rows += (int64_t)b->count;
        g_clear_pointer(&b, batch_free);
        TRY(terminal_drain());
        TRY(row_reader_next(q, &b));
    }
    if (g) {
        grid_finish(g);
        terminal_print("(%s)\n", words_plural(rows, "row").text);
    }
    return NULL;
}

static tarn_error *print_file(job *j, row_reader *q, output_form form) {
    g_autoptr(schema) columns = schema_with_distinct_names(row_reader_schema(q));
    g_autoptr(rows_file) file = NULL;
    TRY(rows_file_open(j, columns, form, &file));
    for (;;) {
        batch *b = NULL;
        TRY(row_reader_next(q, &b));
        if (!b)
            break;
        TRY(rows_file_put(file, b));
    }
    const char *path = NULL;
    TRY(rows_file_finish(file, &path));
    return terminal_print_file(path);
}

static tarn_error *query(invocation *call) {
    output_form form;
    TRY(choose_form(call, &form));
    int64_t at_us = 0;
    TRY(flag_instant_us(call, "--at", &at_us));
    g_autoptr(row_reader) q = NULL;
    TRY(ops_query(call->ops, operand(call, 0), flag_given(call, "--at") ? &at_us : NULL, &q));
    job *j = ops_job(call->ops);
    bool is_text = form.format != OUTPUT_PARQUET && form.format != OUTPUT_XLSX && !form.is_gzipped;
    return is_text ? print_text(j, q, form.format, form.for_spreadsheet) : print_file(j, q, form);
}

const command command_query = {
    .name = "query",
    .operands = "SQL",
    .summary = "Ask a question in SQL",
    .details = "Each dataset is a table, held at one version while the query runs.\n"
               "The dialect is DuckDB's. `_tarn.datasets` lists the datasets.",
    .flags = FLAGS({"--format", "FORMAT", "table (the default), csv, jsonl, parquet or xlsx"},
                   {"--output", "FILE", "Write to FILE; its suffix picks format and gzip"},
                   {"--no-formulas", NULL, "In CSV, put ' before text that begins with = + - @"},
                   {"--at", "TIME", "Read every dataset as it was at TIME"}, FLAG_VAR),
    .examples = NAMES("tarn query 'select city, count(*) from shop.orders group by city'",
                      "tarn query 'from shop.orders' --output orders.parquet"),
    .run = query,
};
