#include "model/convert/retype.h"

#include "base/text.h"
#include "model/convert/convert_parts.h"

retyper retyper_new(column_type from, column_type to) {
    return (retyper){
        from, to, g_string_new(NULL), g_string_new(NULL), g_string_new(NULL), g_string_new(NULL)};
}

void retyper_clear(retyper *r) {
    g_string_free(r->text, TRUE);
    g_string_free(r->converted, TRUE);
    g_string_free(r->text_again, TRUE);
    g_string_free(r->converted_again, TRUE);
}

static converter converter_to(column_type type, GString *buffer) {
    return (converter){.type = type, .syntax = {.exact_numbers = true}, .buffer = buffer};
}

static tarn_error *convert(converter c, column_type from, value v, GString *text, value *out) {
    g_autoptr(tarn_error) typed = convert_value(&c, from, v, out);
    if (!typed)
        return NULL;
    value_write_text(g_string_truncate(text, 0), from, v);
    return convert_cell(&c, text->str, text->len, out);
}

tarn_error *retype(retyper *r, value v, value *out) {
    return convert(converter_to(r->to, r->converted), r->from, v, r->text, out);
}

static bool is_same_scalar(type_kind kind, value a, value b) {
    switch (kind) {
    case TYPE_BOOLEAN:
        return a.boolean == b.boolean;
    case TYPE_DATE:
        return a.date == b.date;
    case TYPE_DECIMAL:
        return a.decimal == b.decimal;
    default: // A float is compared by its bits.
        return a.int64 == b.int64;
    }
}

bool retype_is_reversible(retyper *r, value v, value converted) {
    value back;
    g_autoptr(tarn_error) e =
        convert(converter_to(r->from, r->converted_again), r->to, converted, r->text_again, &back);
    if (e)
        return false;
    if (!type_is_bytes(r->from.kind))
        return is_same_scalar(r->from.kind, v, back);
    return v.bytes.size == back.bytes.size &&
           (v.bytes.size == 0 || memcmp(v.bytes.data, back.bytes.data, v.bytes.size) == 0);
}

static tarn_error *refuse_change(retyper *r, value v, value converted) {
    value_write_text(g_string_truncate(r->text_again, 0), r->from, v);
    g_autoptr(GString) after = g_string_new(NULL);
    value_write_text(after, r->to, converted);
    g_autofree char *shown = text_excerpt(after->str, after->len);
    return value_fault(r->text_again->str, r->text_again->len, NULL, "would become %s", shown);
}

static bool is_padded(value text) {
    const char *digits = text.bytes.data;
    size_t size = text.bytes.size, sign = size > 0 && *digits == '-';
    return size > 0 && (*digits == '+' || (size > sign + 1 && digits[sign] == '0' &&
                                           g_ascii_isdigit(digits[sign + 1])));
}

static tarn_error *parse_exactly(retyper *r, value v, value *out) {
    converter c = converter_to(r->to, r->converted);
    type_kind to = r->to.kind;
    bool is_number = to == TYPE_INT64 || to == TYPE_FLOAT64 || to == TYPE_DECIMAL;
    c.syntax.quotes_scalars = true;
    TRY(convert_value(&c, (column_type){.kind = TYPE_STRING, .is_numeral = is_number}, v, out));
    bool is_null = to == TYPE_JSON && out->bytes.size == strlen("null") &&
                   memcmp(out->bytes.data, "null", out->bytes.size) == 0;
    if (is_null || c.cut_count > 0 || (is_number && is_padded(v)))
        return refuse_change(r, v, *out);
    return NULL;
}

tarn_error *retype_exactly(retyper *r, value v, value *out) {
    if (r->to.kind == TYPE_STRING) { // Each value has a text of its own.
        value_write_text(g_string_truncate(r->text, 0), r->from, v);
        *out = (value){.bytes = {r->text->str, r->text->len}};
        return NULL;
    }
    if (r->from.kind == TYPE_STRING)
        return parse_exactly(r, v, out);
    TRY(retype(r, v, out));
    return retype_is_reversible(r, v, *out) ? NULL : refuse_change(r, v, *out);
}
