// MySQL's types: what holds each, how it is selected, and how its values are written in SQL.
#pragma once

#include "connectors/common/source.h"
#include "db/mysql_link.h"

// A column's type as information_schema.columns has it.
typedef struct {
    const char *name; // Such as "bigint".
    bool is_unsigned;
    int precision, scale;            // Of a decimal. The precision also counts a bit's bits.
    const char *charset, *collation; // May be NULL.
} mysql_type;

// These set a column's `type` and `detail`, which the functions below need. The field must
// have the column's own character set.
void mysql_type_assign(const mysql_type *type, arena *memory, source_column *out);
void mysql_type_assign_field(const MYSQL_FIELD *field, arena *memory, source_column *out);

const mysql_type *mysql_column_type(const source_column *field);
// Whether values that were read compare, as literals, the way in which the column sorts.
bool mysql_column_can_page(const source_column *field);
// Whether it is an enum or a set, which sorts by its members' numbers but compares as text.
bool mysql_column_is_listed(const source_column *field);
// Whether its character set has bytes that Unicode lacks, which the server would replace.
bool mysql_column_may_lose_bytes(const source_column *field);
// Appends what to select so that the text which arrives is the whole value. For a column that may
// lose bytes a second cell follows: null, or if any were lost, the stored bytes in hexadecimal.
void mysql_column_write_selected(GString *out, const source_column *field);
// The literal means the same under every sql_mode.
void mysql_column_write_literal(GString *out, const source_column *field, value v);
