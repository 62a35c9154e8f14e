// `tarn query`.
#include "base/text.h"
#include "cli/invocation/flags.h"
#include "cli/terminal/terminal.h"
#include "cli/terminal/words.h"
#include "codec/print/encode.h"
#include "ops/data/rows.h"

typedef enum {
    RESULT_TABLE,
    RESULT_CSV,
    RESULT_JSONL,
    RESULT_PARQUET,
} result_format;

static const char *const format_names[] = {"table", "csv", "jsonl", "parquet", NULL};

static result_format format_of_file(const char *path, result_format otherwise) {
    static const struct {
        const char *suffix;
        result_format format;
    } known[] = {{".csv", RESULT_CSV},
                 {".jsonl", RESULT_JSONL},
                 {".ndjson", RESULT_JSONL},
                 {".parquet", RESULT_PARQUET}};
    const char *suffix = path ? strrchr(path, '.') : NULL;
    for (size_t i = 0; suffix && i < G_N_ELEMENTS(known); i++) {
        if (g_ascii_strcasecmp(suffix, known[i].suffix) == 0)
            return known[i].format;
    }
    return otherwise;
}

// A file's name must not promise what its bytes are not. Text may have any name once its format is
// given.
static tarn_error *check_file_name(const char *path, bool has_format) {
    const char *dot = path ? strrchr(path, '.') : NULL;
    g_autofree char *suffix = g_ascii_strdown(dot ? dot + 1 : "", -1);
    const char *const *binary =
        NAMES("xlsx", "xlsm", "xls", "ods", "gz", "zst", "zip", "bz2", "xz", "lz4", "arrow",
              "feather", "avro", "orc", "db", "sqlite", "duckdb");
    const char *const *text = NAMES("json", "tsv", "xml", "html", "yaml", "sql");
    if (!g_strv_contains(binary, suffix) && (has_format || !g_strv_contains(text, suffix)))
        return NULL;
    return error_hint(error_new(TARN_INVALID, "--output cannot write a .%s file", suffix),
                      "name it .csv, .jsonl or .parquet; to compress a result, pipe it to gzip");
}

static tarn_error *choose_format(const invocation *call, result_format *out) {
    const char *path = flag_text(call, "--output");
    TRY(check_file_name(path, call->json || flag_given(call, "--format")));
    int format = (int)format_of_file(path, call->json ? RESULT_JSONL : RESULT_TABLE);
    TRY(flag_choice(call, "--format", format_names, &format));
    *out = (result_format)format;
    if (call->json && !path && format != RESULT_JSONL)
        return error_new(TARN_INVALID, "--json and --format %s disagree", format_names[format]);
    if (flag_given(call, "--no-formulas") && format != RESULT_CSV)
        return error_hint(error_new(TARN_INVALID, "--no-formulas applies only to CSV"),
                          "add --format csv");
    if (format == RESULT_PARQUET && terminal_is_interactive())
        return error_hint(error_new(TARN_INVALID, "a terminal cannot show Parquet"),
                          "add --output FILE");
    return NULL;
}

static tarn_error *print_text(job *j, row_reader *q, result_format format, bool for_spreadsheet) {
    g_autoptr(schema) columns = schema_with_distinct_names(row_reader_schema(q));
    g_autoptr(grid) g = format == RESULT_TABLE ? terminal_grid() : NULL;
    // A query that fails at once prints nothing, not even its heading.
    g_autoptr(batch) b = NULL;
    TRY(row_reader_next(q, &b));
    if (g)
        grid_add_schema(g, row_reader_schema(q));
    if (format == RESULT_CSV)
        encode_csv_header(terminal_buffer(), columns, for_spreadsheet);

    int64_t rows = 0;
    while (b) {
        batch renamed = *b;
        renamed.schema = columns;
        if (g)
            grid_add_batch(g, b);
        else if (format == RESULT_CSV)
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

static tarn_error *print_parquet(job *j, row_reader *q) {
    g_autofree char *path = NULL;
    TRY(job_scratch_path(j, ".parquet", &path));
    TRY(row_reader_write_parquet(q, path));
    return terminal_print_file(path);
}

static tarn_error *query(invocation *call) {
    result_format format = RESULT_TABLE;
    TRY(choose_format(call, &format));
    int64_t at_us = 0;
    TRY(flag_instant_us(call, "--at", &at_us));
    g_autoptr(row_reader) q = NULL;
    TRY(ops_query(call->ops, operand(call, 0), flag_given(call, "--at") ? &at_us : NULL, &q));
    job *j = ops_job(call->ops);
    return format == RESULT_PARQUET ? print_parquet(j, q)
                                    : print_text(j, q, format, flag_given(call, "--no-formulas"));
}

const command command_query = {
    .name = "query",
    .operands = "SQL",
    .summary = "Ask a question in SQL",
    .details = "Each dataset is a table, held at one version while the query runs.\n"
               "The dialect is DuckDB's. `_tarn.datasets` lists the datasets.",
    .flags = FLAGS({"--format", "FORMAT", "table (the default), csv, jsonl or parquet"},
                   {"--output", "FILE", "Write to FILE; its suffix picks the format"},
                   {"--no-formulas", NULL, "In CSV, put ' before text that begins with = + - @"},
                   {"--at", "TIME", "Read every dataset as it was at TIME"}, FLAG_VAR),
    .examples = NAMES("tarn query 'select city, count(*) from shop.orders group by city'",
                      "tarn query 'from shop.orders' --output orders.parquet"),
    .run = query,
};
