#include "connectors/mysql/binlog/document_edits.h"

#include "base/json.h"

enum {
    EDIT_REPLACE,
    EDIT_INSERT,
    EDIT_REMOVE
};

// Where a path has led: to a node, or to the place in its container where one would go.
typedef struct {
    document_node *container; // NULL at the root.
    size_t index;
    binlog_bytes key;
    document_node *node; // May be NULL.
} path_end;

static binlog_bytes read_quoted_key(wire *path, arena *memory) {
    const char *start = path->at - 1;
    for (char c = 0; c != '"' && !path->is_broken;)
        if ((c = (char)wire_8(path)) == '\\')
            wire_8(path);
    g_autoptr(json) key = NULL;
    g_autoptr(tarn_error) fault = json_parse(start, (size_t)(path->at - start), &key);
    path->is_broken |= fault != NULL;
    size_t size = fault ? 0 : json_text_size(key);
    return (binlog_bytes){arena_strndup(memory, fault ? "" : json_text(key), size), size};
}

static binlog_bytes read_key(wire *path, arena *memory) {
    if (wire_skip(path, "\""))
        return read_quoted_key(path, memory);
    const char *end = path->at;
    while (end < path->end && *end != '.' && *end != '[')
        end++;
    return wire_slice(path, (size_t)(end - path->at));
}

static bool enter_member(path_end *at, binlog_bytes key, arena *memory) {
    document_node *object = at->node;
    if (!document_is_object(object) || !document_open(object, memory))
        return false;
    size_t i = 0;
    while (i < object->count && document_compare_keys(object->members[i].key, key) < 0)
        i++;
    bool exists = i < object->count && bytes_equal(object->members[i].key, key);
    *at = (path_end){object, i, key, exists ? object->members[i].node : NULL};
    return true;
}

// Reads "3]", "last]" or "last-3]".
static bool enter_item(path_end *at, wire *path, arena *memory) {
    bool is_from_end = wire_skip(path, "last-") || wire_skip(path, "last");
    size_t number = 0;
    while (path->at < path->end && g_ascii_isdigit(*path->at) && number <= UINT32_MAX)
        number = number * 10 + (size_t)(wire_8(path) - '0');
    document_node *array = at->node;
    if (!wire_skip(path, "]"))
        return false;
    if (!document_is_array(array)) // Any other value stands for an array that holds just it.
        return number == 0;
    if (!document_open(array, memory))
        return false;
    bool exists = number < array->count;
    size_t i = is_from_end ? (exists ? array->count - 1 - number : 0) : MIN(number, array->count);
    *at = (path_end){array, i, .node = exists ? array->members[i].node : NULL};
    return true;
}

static bool follow_path(path_end *at, wire path, arena *memory) {
    bool leads_on = wire_skip(&path, "$");
    while (leads_on && path.at < path.end) {
        if (at->node && wire_skip(&path, "."))
            leads_on = enter_member(at, read_key(&path, memory), memory);
        else
            leads_on = at->node && wire_skip(&path, "[") && enter_item(at, &path, memory);
    }
    return leads_on && !path.is_broken;
}

static void insert_member(const path_end *at, document_node value, arena *memory) {
    document_node *c = at->container, *node = arena_alloc(memory, sizeof *node);
    *node = value;
    if (c->count == c->capacity) {
        c->capacity *= 2;
        c->members = memcpy(arena_alloc(memory, c->capacity * sizeof *c->members), c->members,
                            c->count * sizeof *c->members);
    }
    document_member *m = c->members + at->index;
    memmove(m + 1, m, (c->count++ - at->index) * sizeof *m);
    *m = (document_member){at->key, node};
}

static void remove_member(const path_end *at) {
    document_member *m = at->container->members + at->index;
    memmove(m, m + 1, (--at->container->count - at->index) * sizeof *m);
}

static bool make_edit(document_node *root, wire *edits, arena *memory) {
    uint8_t kind = wire_8(edits);
    path_end at = {.node = root};
    if (!follow_path(&at, wire_over(wire_slice(edits, wire_packed(edits))), memory))
        return false;
    binlog_bytes value = wire_slice(edits, kind == EDIT_REMOVE ? 0 : wire_packed(edits));
    if (kind == EDIT_REPLACE && at.node)
        *at.node = document_read(value);
    else if (kind == EDIT_INSERT && at.container && (!at.node || document_is_array(at.container)))
        insert_member(&at, document_read(value), memory);
    else if (kind == EDIT_REMOVE && at.container && at.node)
        remove_member(&at);
    else
        return false;
    return !edits->is_broken;
}

bool document_write_edited(GString *out, binlog_bytes before, binlog_bytes edits) {
    g_autoptr(arena) memory = arena_new();
    document_node root = document_read(before);
    for (wire w = wire_over(edits); w.at < w.end;)
        if (!make_edit(&root, &w, memory))
            return false;
    return document_write(out, &root, before.size + edits.size);
}
