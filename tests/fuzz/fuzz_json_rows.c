// Seeds: unit/test_decode.c unit/test_json.c
#include "fuzz/fuzz.h"

void fuzz_one(const char *text, size_t size) {
    const char *columns = "*a:int64 b:string? c:json? d:decimal? e:timestamp?";
    const char *mapped = "{\"extra_fields\":\"ignore\",\"fields\":{\"d\":\"x.y\"},"
                         "\"deleted_when\":{\"field\":\"op\",\"in\":[\"d\",1]}}";
    fuzz_decode("t.jsonl", text, size, columns, size % 2 ? "{}" : mapped);
    fuzz_decode("t.json", text, size, columns, size % 3 ? "{}" : "{\"rows\":\"data.items\"}");
}
