// MySQL's binary form of JSON, and its text exactly as a SELECT would give it.
#pragma once

#include "base/arena.h"
#include "connectors/mysql/binlog/bytes.h"

typedef struct document_node document_node;

typedef struct {
    binlog_bytes key; // In an object.
    document_node *node;
} document_member;

// A value. It borrows the bytes that it was made from.
struct document_node {
    uint8_t type;
    binlog_bytes stored; // From its start to the end of whatever holds it.
    // An object or an array that document_open() was called for has these, which may be edited. An
    // object's are in the order of document_compare_keys().
    bool is_open;
    document_member *members;
    size_t count, capacity;
};

document_node document_read(binlog_bytes cell);
bool document_is_object(const document_node *node);
bool document_is_array(const document_node *node);
int document_compare_keys(binlog_bytes a, binlog_bytes b);

// These return false if the bytes are damaged.
bool document_open(document_node *container, arena *memory);
// `stored_size` counts all the bytes that the nodes were made from.
bool document_write(GString *out, const document_node *node, size_t stored_size);
