// Texts in this file spell " as ', for legibility.
#include "support/unit.h"

#include <unistd.h>
#include <zlib.h>
#include <zstd.h>

#include "base/file.h"
#include "codec/decode/decode.h"
#include "codec/json/json_decode.h"
#include "support/collector.h"

typedef struct {
    const char *name, *columns;
    const char *read; // As JSON.
    const char *text;
    size_t size; // Of a text that is taken as it is.
    size_t piece_bytes, buffer_bytes;
} sample;

static char *requote(const char *text) {
    return g_strdelimit(g_strdup(text), "'", '"');
}

static char *write_sample(const sandbox *box, const sample *s) {
    char *path = g_build_filename(box->folder, s->name, NULL);
    g_autofree char *text = s->size ? NULL : requote(s->text);
    assert_ok(file_remove_tree(path));
    assert_ok(file_create(path, 0600, text ? text : s->text, text ? strlen(text) : s->size));
    return path;
}

// The rows, or the error, with ' for ".
static char *decode(const sandbox *box, const char *path, const sample *s) {
    g_autofree char *read_text = requote(s->read ? s->read : "{}");
    g_autoptr(json) read = NULL;
    assert_ok(json_parse(read_text, strlen(read_text), &read));
    g_autoptr(arena) memory = arena_new();
    g_autoptr(collector) c = collector_new(s->columns, MODE_MERGE);
    g_autoptr(tarn_error) error = NULL;
    g_autoptr(read_plan) plan =
        read_plan_new(options_from_json(read, memory), c->sink.schema, MODE_MERGE, &error);
    file_input input = {.job = box->job,
                        .plan = plan,
                        .files = &(input_file){path, s->name, NULL},
                        .file_count = 1,
                        .piece_bytes = s->piece_bytes,
                        .buffer_bytes = s->buffer_bytes};
    if (!error)
        error = decode_files(&input, &c->sink);
    return g_strdelimit(error ? error_describe(error) : collector_describe(c), "\"", '\'');
}

// The outcome, which must be the same however the file is cut into pieces and reads.
static char *decode_every_way(const sandbox *box, sample s) {
    static const size_t ways[][2] = {{1, 0}, {2, 1}, {3, 2}, {7, 5}, {19, 3}, {40, 17}, {0, 1}};
    g_autofree char *path = write_sample(box, &s);
    char *whole = decode(box, path, &s);
    for (size_t i = 0; i < G_N_ELEMENTS(ways); i++) {
        s.piece_bytes = ways[i][0];
        s.buffer_bytes = ways[i][1];
        g_autofree char *cut = decode(box, path, &s);
        // An excerpt of what follows a fault ends where the buffer does.
        const char *excerpt = strstr(whole, " at '");
        if (excerpt && g_str_has_suffix(s.name, ".json"))
            assert_memory_equal(cut, whole, (size_t)(excerpt - whole));
        else
            assert_string_equal(cut, whole);
    }
    return whole;
}

static void assert_decodes(void **state, sample s, const char *expected) {
    g_autofree char *outcome = decode_every_way(*state, s);
    assert_string_equal(outcome, expected);
}

static void assert_says(void **state, sample s, const char *words) {
    g_autofree char *outcome = decode_every_way(*state, s);
    if (!strstr(outcome, words))
        fail_msg("expected %s in: %s", words, outcome);
}

static sample file_of(const char *name, const char *columns, const char *read, const char *text) {
    return (sample){.name = name, .columns = columns, .read = read, .text = text};
}

static sample csv(const char *read, const char *text) {
    return file_of("t.csv", "*a:int64 b:string?", read, text);
}

static sample lines(const char *read, const char *text) {
    return file_of("t.jsonl", "*a:int64 b:string?", read, text);
}

static sample document(const char *read, const char *text) {
    return file_of("t.json", "*a:int64 b:string?", read, text);
}

static void csv_takes_any_line_end_and_an_untidy_header(void **state) {
    assert_decodes(state,
                   csv(NULL, "\xef\xbb\xbf\r\n B , 'A' \r\nx,1\r\r\n  \n y ,2\r'é\r\n\rz',3\n,4"),
                   "3 {'a':1,'b':'x'}\n6 {'a':2,'b':' y '}\n7 {'a':3,'b':'é\\r\\n\\rz'}\n"
                   "10 {'a':4,'b':null}\n");
    assert_decodes(state, csv(NULL, "a\n1\n"), "2 {'a':1,'b':null}\n");
    assert_decodes(state, csv(NULL, "a,b"), "");
}

static void a_quote_opens_only_the_start_of_a_cell(void **state) {
    assert_decodes(state, csv(NULL, "a,b\n1,5' nail\n2,'x\n3,''y'''\n4,''\n5,'p'q'\n6,z\n"),
                   "2 {'a':1,'b':'5\\' nail'}\n3 {'a':2,'b':'x\\n3,\\'y\\''}\n5 {'a':4,'b':''}\n"
                   "6 refused with key: column 'b': ''p'q'' has text after its closing quote\n"
                   "7 {'a':6,'b':'z'}\n");
}

static void csv_follows_its_options(void **state) {
    assert_decodes(state,
                   csv("{'delimiter':';','quote':'|','escape':'~','skip_rows':2,"
                       "'null_values':['NA']}",
                       "|Title\r\n\na;b\n1;|x;~|~~~y|\n2;NA\n3;'\n"),
                   "4 {'a':1,'b':'x;|~~y'}\n5 {'a':2,'b':null}\n6 {'a':3,'b':'\\''}\n");
    assert_decodes(state, csv("{'quote':''}", "a,b\n1,'x\n"), "2 {'a':1,'b':'\\'x'}\n");
    assert_decodes(state, csv("{'encoding':'windows-1252'}", "a,b\n1,\x80\n"),
                   "2 {'a':1,'b':'€'}\n");
    assert_decodes(state, file_of("t.TSV", "a:int64 b:string", NULL, "a\tb\n1\tx,y\n"),
                   "2 {'a':1,'b':'x,y'}\n");
}

static void trim_drops_the_spaces_around_cells_and_their_quotes(void **state) {
    assert_decodes(state,
                   csv("{'trim':true,'null_values':['NA']}",
                       "a , b\n1, x y \n 2 ,  'p,\n3, q ' \n4, NA\n5,  \n6, é\n7, z\n"),
                   "2 {'a':1,'b':'x y'}\n3 {'a':2,'b':'p,\\n3, q '}\n5 {'a':4,'b':null}\n"
                   "6 {'a':5,'b':null}\n7 {'a':6,'b':'é'}\n8 {'a':7,'b':'z'}\n");
}

static void a_row_of_the_wrong_width_keeps_only_a_leading_key(void **state) {
    assert_decodes(state, csv(NULL, "a,b\n1,x,y\n2\n"),
                   "2 refused with key: the row has 3 cells, but the header has 2\n"
                   "3 refused with key: the row has 1 cell, but the header has 2\n");
    assert_decodes(state, csv(NULL, "b,a\nx,7,1\n"),
                   "2 refused: the row has 3 cells, but the header has 2\n");
}

static void a_damaged_table_fails_with_its_line(void **state) {
    assert_says(state, csv(NULL, "a,b\n1,'x\ny'\n2,'z\n3,w\n"), "t.csv:4: a quote is never closed");
    assert_says(state, csv(NULL, "a,b\n1,x\n2"), "t.csv:3: the last line is cut off");
    assert_says(state, csv(NULL, ""), "t.csv:1: the file ends before its header");
    assert_says(state, csv(NULL, "a:b\n1:x\n"), "set delimiter");
    assert_says(state, csv(NULL, "a,b,c\n"), "t.csv:1: unknown column 'c'");
    assert_says(state, csv(NULL, "b\n"), "'a' is missing");
    assert_says(state, csv(NULL, "a,b,b\n"), "'b' is named more than once");
    assert_says(state, csv(NULL, "a,\xe9\n"), "set encoding");
    assert_says(state, csv(NULL, "a,b\n1,\xe9\n"),
                "2 refused with key: column 'b': '\\xe9' is not");
    assert_says(state, csv("{'encoding':'ascii'}", "a,b\n1,\xe9\n"), "t.csv:2: the byte 0xe9");
}

static char *random_text(GRand *random, const char *start, const char *const *parts, int count) {
    GString *text = g_string_new(start);
    for (int i = g_rand_int_range(random, 0, 40); i > 0; i--)
        g_string_append(text, parts[g_rand_int_range(random, 0, count)]);
    return g_string_free(text, FALSE);
}

static void any_text_decodes_the_same_in_pieces(void **state) {
    static const char *const table[] = {"1,", "\n2,", "x", ",", "'", "''",
                                        "\n", "\r",   "é", "~", " ", ", '"};
    static const char *const json_parts[] = {"{'a':1}\n", "{'b':'é','a':2}", "\n", "\r\n", "{",
                                             " "};
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (int i = 0; i < 60; i++) {
        g_autofree char *cells = random_text(random, "a,b\n", table, G_N_ELEMENTS(table));
        g_free(decode_every_way(*state, csv(i % 2 ? "{'escape':'~'}" : NULL, cells)));
        g_free(decode_every_way(*state, csv("{'trim':true}", cells)));
        g_autofree char *rows = random_text(random, "", json_parts, i % 3 ? 4 : 6);
        g_free(decode_every_way(*state, lines(NULL, rows)));
    }
}

// Mostly good rows, with a byte changed here and there.
static char *damaged_rows(GRand *random, const char *header, const char *const *rows) {
    static const char damage[] = "',:.-+eE0 9\n\r\\{}[]n\xc3\xa9";
    GString *text = g_string_new(header);
    int spacing = 1 << g_rand_int_range(random, 0, 8);
    for (int i = 0; i < 300; i++) {
        size_t start = text->len;
        g_string_append(text, rows[g_rand_int_range(random, 0, 3)]);
        if (g_rand_int_range(random, 0, spacing) == 0 && i < 298)
            text->str[g_rand_int_range(random, (int)start, (int)text->len)] =
                damage[g_rand_int_range(random, 0, sizeof damage - 1)];
    }
    return g_string_free(text, FALSE);
}

static void blocks_of_plain_rows_read_as_rows_one_by_one_do(void **state) {
    static const char *const table[] = {
        "1,x,-1.5,12345678.901,2024-02-29T10:00:00.123Z,true,[1]\n",
        "-20,'é, ''long'' and\nin two lines',,0.5,2024-02-29 10:00:00.1234567,,\r\n",
        "300,'',1e3,NA,,no,'{''k'': 1.0}'\n"};
    static const char *const objects[] = {
        "{'a':1,'s':'x','f':-1.5,'d':'12345678.901','t':'2024-02-29T10:00:00Z','b':true,'j':[1]}\n",
        "{'j': 'é\\n', 'd': 0.5, 's': 'é \\'long\\' \\u00e9 and longer', 'a': -20}\r\n",
        "{'a':'300','s':'','f':1e3,'b':null,'j':{'k':1.0},'t':'2024-02-29T10:00:00.1234567Z'}\n"};
    g_autoptr(GRand) random = g_rand_new_with_seed(3);
    int with_rows = 0;
    for (int i = 0; i < 120; i++) {
        bool is_table = i % 2;
        g_autofree char *text =
            damaged_rows(random, is_table ? "a,s,f,d,t,b,j\n" : "", is_table ? table : objects);
        g_autofree char *read =
            g_strdup_printf("{%s'extra_fields':'%s'", is_table ? "'null_values':['NA']," : "",
                            i % 4 < 2 ? "ignore" : "fail");
        // A condition has the mapping see each row, although none meets it.
        g_autofree char *plain = g_strconcat(read, "}", NULL);
        g_autofree char *each =
            g_strconcat(read, ",'deleted_when':{'field':'s','equals':'never'}}", NULL);
        sample s = file_of(
            is_table ? "t.csv" : "t.jsonl",
            "*a:int64 s:string f:float64? d:decimal? t:timestamp? b:boolean? j:json?", each, text);
        g_autofree char *path = write_sample(*state, &s);
        g_autofree char *expected = decode(*state, path, &s);
        s.read = plain;
        s.buffer_bytes = i % 3 ? 0 : 1000;
        g_autofree char *found = decode(*state, path, &s);
        assert_string_equal(found, expected);
        with_rows += strstr(found, "{'a':-20,") != NULL;
    }
    assert_true(with_rows > 100);
}

static void json_lines_take_keys_in_any_order_and_spelling(void **state) {
    assert_decodes(state,
                   lines(NULL,
                         "\xef\xbb\xbf{'a':1,'b':'x'}\r\n\n { 'b' : 'é\\n' , '\\u0061' : 2 }\n"
                         "{'a':3,'b':null}\n{'a':4}"),
                   "1 {'a':1,'b':'x'}\n3 {'a':2,'b':'é\\n'}\n4 {'a':3,'b':null}\n"
                   "5 {'a':4,'b':null}\n");
}

static void a_wrong_line_is_a_refused_row_but_a_cut_off_end_fails(void **state) {
    assert_decodes(state, lines(NULL, "{'a':1,\n[2]\n{'a':3,'c':0}\n{'a':4,'a':5}\n{'a':6} x"),
                   "1 refused: not valid JSON: it is cut off in the middle of a value\n"
                   "2 refused: the row is not a JSON object: '[2]'\n"
                   "3 refused with key: unknown column 'c'\n"
                   "4 refused: the key 'a' is repeated\n"
                   "5 refused: not valid JSON: unexpected text at 'x'\n");
    assert_says(state, lines(NULL, "{'a':1}\n{'a':2}\n{'a':3,'b':'x"),
                "t.jsonl:3: the last line is cut off");
}

static void a_delete_names_exactly_the_key(void **state) {
    assert_decodes(state,
                   lines(NULL, "{'$delete':{'a':1}}\n{'$delete':{'a':1,'b':'x'}}\n"
                               "{'$delete':{'a':1},'b':'x'}\n{'$complete':true}\n"),
                   "1 delete {'a':1,'b':null}\n2 refused with key: 'b' is not a column of the key\n"
                   "3 refused with key: $delete stands beside other keys\n"
                   "4 refused: $complete has no meaning here\n");
    assert_says(state, lines(NULL, "{'$delete':1}"), "takes an object");
    assert_says(state, lines(NULL, "{'$delete':{'a':1},'$sequence':2}"), "has no sequence_by");
    const char *ordered = "*a:int64 ^v:int64";
    assert_decodes(state, file_of("t.jsonl", ordered, NULL, "{'$sequence':2,'$delete':{'a':1}}"),
                   "1 delete {'a':1,'v':2}\n");
    assert_says(state, file_of("t.jsonl", ordered, NULL, "{'$delete':{'a':1}}"),
                "needs a $sequence");
}

static void fields_reach_nested_values_and_convert_them(void **state) {
    const char *read = "{'fields':{'id':{'field':'u.id','format':'text'},'tag':'u.tags.1',"
                       "'at':{'field':'t','format':'epoch_millis'},'from':'$(file.name)'}}";
    assert_decodes(state,
                   file_of("t.jsonl", "id:string tag:string? at:timestamp? from:string u:json?",
                           read, "{'u':{'id':7,'tags':['p','q']},'t':1500}\n{'u.id':'8'}"),
                   "1 {'id':'7','tag':'q','at':'1970-01-01T00:00:01.500Z','from':'t.jsonl',"
                   "'u':{'id':7,'tags':['p','q']}}\n"
                   "2 {'id':'8','tag':null,'at':null,'from':'t.jsonl','u':null}\n");
    assert_decodes(state, csv("{'fields':{'a':'No.'},'extra_fields':'ignore'}", "no.,a\n1,2\n"),
                   "2 {'a':1,'b':null}\n");
}

static void conditions_skip_rows_and_make_deletes(void **state) {
    const char *read = "{'only_when':{'field':'kind','in':[1,'x']},"
                       "'deleted_when':{'field':'gone','equals':true,'sequence':'at'}}";
    const char *columns = "*a:int64 ^v:int64";
    assert_decodes(state,
                   file_of("t.jsonl", columns, read,
                           "{'kind':1.0,'a':1,'v':1,'gone':false}\n{'kind':2,'other':0}\n"
                           "{'kind':'x','a':2,'v':1,'gone':true,'at':5}\n"),
                   "1 {'a':1,'v':1}\n3 delete {'a':2,'v':5}\n");
    assert_decodes(state,
                   file_of("t.csv", columns, read, "kind,a,v,gone,at\n,1,1,,\nx,2,,TRUE,5\n"),
                   "3 delete {'a':2,'v':5}\n");
    assert_decodes(state, csv("{'only_when':{'field':'b','equals':null}}", "a,b\n1,x\n2,\n"),
                   "3 {'a':2,'b':null}\n");
}

static void a_document_gives_the_rows_at_its_path(void **state) {
    const char *both = "1 {'a':1,'b':null}\n2 {'a':22,'b':'x'}\n";
    assert_decodes(state, document(NULL, " [ {'a':1} ,\n{'a':22,'b':'x'} ]\n"), both);
    assert_decodes(state,
                   document("{'rows':'d.r'}", "{'r':[{'a':0}],'n':123456,'d':{'x':[[],{}],"
                                              "'r':[{'a':1},{'a':22,'b':'x'}],'y':'z'}}"),
                   both);
    assert_decodes(state, document(NULL, "{'a':1}"), "1 {'a':1,'b':null}\n");
    assert_decodes(state, document(NULL, "[]"), "");
    assert_says(state, document("{'rows':'r'}", "{'r':null}"), "no list of rows at 'r'");
    assert_says(state, document("{'rows':'r'}", "{'r':[],'r':[]}"), "repeated");
    assert_says(state, document(NULL, "[{'a':1},\n{'a':2}"), "t.json:2: not valid JSON: it is cut");
    assert_says(state, document(NULL, "[{'a':1},\n\n{'a' 2}]"), "t.json:3: not valid JSON: unexp");
    assert_says(state, document(NULL, "{'a':1}\n{'a':2}\n"), "format: jsonl");
}

static void append_gzip(GString *out, const char *text) {
    char packed[128];
    z_stream z = {.next_in = (Bytef *)text,
                  .avail_in = (uInt)strlen(text),
                  .next_out = (Bytef *)packed,
                  .avail_out = sizeof packed};
    assert_int_equal(deflateInit2(&z, 1, Z_DEFLATED, 16 + MAX_WBITS, 8, Z_DEFAULT_STRATEGY), Z_OK);
    assert_int_equal(deflate(&z, Z_FINISH), Z_STREAM_END);
    g_string_append_len(out, packed, (gssize)z.total_out);
    deflateEnd(&z);
}

static void append_zstd(GString *out, const char *text) {
    char packed[128];
    size_t size = ZSTD_compress(packed, sizeof packed, text, strlen(text), 1);
    assert_false(ZSTD_isError(size));
    g_string_append_len(out, packed, (gssize)size);
}

static void check_compression(void **state, const char *name,
                              void (*add)(GString *, const char *)) {
    g_autoptr(GString) packed = g_string_new(NULL);
    add(packed, "a\n1\n");
    size_t first_member = packed->len;
    add(packed, "2\n");
    sample s = {.name = name, .columns = "a:int64", .text = packed->str, .size = packed->len};
    assert_decodes(state, s, "2 {'a':1}\n3 {'a':2}\n");
    for (s.size = 1; s.size < packed->len; s.size++) {
        if (s.size != first_member)
            assert_says(state, s, "data is cut off");
    }
    packed->str[first_member] ^= 1;
    assert_says(state, s, "data is damaged");
}

static void compressed_files_are_read_whole_or_not_at_all(void **state) {
    check_compression(state, "t.csv.gz", append_gzip);
    check_compression(state, "t.csv.zst", append_zstd);
}

static void wrong_options_are_faults(void **state) {
    assert_says(state, csv("{'delimiter':'ab'}", ""), "not one ASCII character");
    assert_says(state, csv("{'quote':','}", ""), "also the quote");
    assert_says(state, csv("{'encoding':'ascii//IGNORE'}", ""), "is unknown");
    assert_says(state, csv("{'timezone':'Europe/Nowhere'}", ""), "is unknown");
    assert_says(state, csv("{'fields':{'c':'x'}}", ""), "unknown key 'c'");
    assert_says(state, csv("{'fields':{'b':'$(file.size)'}}", ""), "names no field");
    assert_says(state, csv("{'only_when':{'field':'b'}}", ""), "either equals or in");
    assert_says(state, file_of("t.txt", "a:int64", NULL, ""), "set format");
}

static tarn_error *endless_line(G_GNUC_UNUSED void *context, char *bytes, size_t capacity,
                                size_t *size) {
    memset(bytes, 'x', capacity);
    *size = capacity;
    return NULL;
}

static void an_endless_line_is_refused_by_its_limit(void **state) {
    g_autoptr(collector) c = collector_new("a:int64", MODE_APPEND);
    pipe_input input = {.job = ((sandbox *)*state)->job, .name = "p", .read = endless_line};
    assert_error(decode_pipe(&input, &c->sink), TARN_REFUSED,
                 "p:1: the row is longer than the limit of 64 MiB");
}

static bool has_exited(G_GNUC_UNUSED void *context) {
    return true;
}

static tarn_error *note_directive(void *notes, const char *name, const json *argument) {
    g_string_append(notes, name);
    json_write(notes, argument);
    return NULL;
}

static void a_pipe_that_stays_open_ends_with_its_writer(void **state) {
    int ends[2];
    assert_int_equal(pipe(ends), 0);
    g_auto(descriptor) reading = ends[0];
    g_auto(descriptor) writing = ends[1];
    g_autofree char *text = requote("{'$checkpoint':[1]}\n{'a':1}\n{'$complete':true}");
    assert_ok(descriptor_write(writing, "pipe", text, strlen(text)));
    g_autoptr(collector) c = collector_new("a:int64", MODE_APPEND);
    g_autoptr(GString) notes = g_string_new(NULL);
    pipe_input input = {.job = ((sandbox *)*state)->job,
                        .name = "p",
                        .fd = reading,
                        .writer_exited = has_exited,
                        .on_directive = note_directive,
                        .context = notes};
    assert_ok(decode_pipe(&input, &c->sink));
    g_autofree char *rows = collector_describe(c);
    assert_string_equal(rows, "2 {\"a\":1}\n");
    assert_string_equal(notes->str, "$checkpoint[1]$completetrue");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        sandbox_test(csv_takes_any_line_end_and_an_untidy_header),
        sandbox_test(a_quote_opens_only_the_start_of_a_cell),
        sandbox_test(csv_follows_its_options),
        sandbox_test(trim_drops_the_spaces_around_cells_and_their_quotes),
        sandbox_test(a_row_of_the_wrong_width_keeps_only_a_leading_key),
        sandbox_test(a_damaged_table_fails_with_its_line),
        sandbox_test(any_text_decodes_the_same_in_pieces),
        sandbox_test(blocks_of_plain_rows_read_as_rows_one_by_one_do),
        sandbox_test(json_lines_take_keys_in_any_order_and_spelling),
        sandbox_test(a_wrong_line_is_a_refused_row_but_a_cut_off_end_fails),
        sandbox_test(a_delete_names_exactly_the_key),
        sandbox_test(fields_reach_nested_values_and_convert_them),
        sandbox_test(conditions_skip_rows_and_make_deletes),
        sandbox_test(a_document_gives_the_rows_at_its_path),
        sandbox_test(compressed_files_are_read_whole_or_not_at_all),
        sandbox_test(wrong_options_are_faults),
        sandbox_test(an_endless_line_is_refused_by_its_limit),
        sandbox_test(a_pipe_that_stays_open_ends_with_its_writer),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
