// The inside of a JSON node, for the files that implement json.h.
#pragma once

#include "base/json.h"

typedef struct {
    char *key; // NULL in an array.
    size_t key_size;
    json *child;
} json_member;

struct json {
    json_kind kind;
    bool truth;
    size_t size; // Of `text`, or the number of `members`.
    char *text;
    json_member *members;
};

json *json_new_text(json_kind kind, const char *text, size_t size);
// Copies `key`, which may hold NULs, and takes `child`.
json *json_append(json *parent, const char *key, size_t key_size, json *child);
// A shallow copy of an object's members, in the order of their keys' bytes. Free it with g_free().
json_member *json_sorted_members(const json *object);
int json_compare_keys(const void *member_a, const void *member_b);
