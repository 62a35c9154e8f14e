#include "store/blob.h"

#include <fcntl.h>
#include <unistd.h>

#include "base/file.h"
#include "cli/arguments.h"
#include "cli/console.h"

static json *blob_to_json(const char *digest, int64_t size) {
    json *object = json_new_object();
    json_add(object, "digest", json_new_string(digest));
    json_add(object, "size", json_new_int(size));
    return object;
}

static tarn_error *open_input(const char *path, int *out) {
    *out = path ? open(path, O_RDONLY | O_CLOEXEC) : dup(STDIN_FILENO);
    return *out < 0 ? error_from_errno("cannot open %s", path ? path : "standard input") : NULL;
}

static tarn_error *put(invocation *call) {
    const char *path = g_strcmp0(operand(call, 0), "-") == 0 ? NULL : operand(call, 0);
    g_autofree char *own_name = path ? g_path_get_basename(path) : NULL;
    const char *given_name = flag_text(call, "--file-name");
    const struct {
        const char *field, *flag, *text;
    } labels[] = {{"file_name", "--file-name", given_name ? given_name : own_name},
                  {"media_type", "--media-type", flag_text(call, "--media-type")},
                  {"logical_path", "--logical-path", flag_text(call, "--logical-path")}};
    for (size_t i = 0; i < G_N_ELEMENTS(labels); i++) {
        if (labels[i].text && !g_utf8_validate(labels[i].text, -1, NULL))
            return error_hint(error_new(TARN_INVALID, "the %s is not UTF-8", labels[i].field),
                              "give one that is with %s", labels[i].flag);
    }

    g_auto(descriptor) fd = -1;
    TRY(open_input(path, &fd));
    lake *l = workspace_lake(call->workspace);
    g_autofree char *digest = NULL;
    int64_t size = 0;
    TRY(blob_put(l->job, l->store, fd, path ? path : "standard input", &digest, &size));
    json *reference = blob_to_json(digest, size);
    for (size_t i = 0; i < G_N_ELEMENTS(labels); i++)
        json_add(reference, labels[i].field, json_new_string(labels[i].text));
    console_json(reference);
    return NULL;
}

// The operand is a digest, or a whole file_ref as `rows` prints one.
static tarn_error *find_blob(const invocation *call, char **digest, int64_t *size) {
    const char *text = operand(call, 0);
    g_autoptr(json) reference = NULL;
    error_free(json_parse(text, strlen(text), &reference));
    const char *field = json_text(json_get(reference, "digest"));
    *digest = g_strdup(field ? field : text);
    TRY(blob_stat(workspace_lake(call->workspace)->store, *digest, size));
    if (*size >= 0)
        return NULL;
    return error_hint(error_new(TARN_FAILED, "there is no blob %s", *digest),
                      "`tarn blob put FILE` stores one");
}

static tarn_error *get(invocation *call) {
    g_autofree char *digest = NULL;
    int64_t size = 0;
    TRY(find_blob(call, &digest, &size));
    if (console_is_terminal())
        return error_hint(error_new(TARN_INVALID, "a blob's bytes could garble the terminal"),
                          "add --output FILE, or pipe it to a program");
    lake *l = workspace_lake(call->workspace);
    g_autoptr(tarn_error) fault = blob_get(l->job, l->store, digest, STDOUT_FILENO);
    return console_reader_left() ? NULL : g_steal_pointer(&fault);
}

static tarn_error *show(invocation *call) {
    g_autofree char *digest = NULL;
    int64_t size = 0;
    TRY(find_blob(call, &digest, &size));
    console_json(blob_to_json(digest, size));
    return NULL;
}

const command command_blob_put = {
    .name = "blob put",
    .operands = "[FILE]",
    .summary = "Store a file, and print its file_ref",
    .details = "Without FILE it reads standard input. Equal bytes are stored once.",
    .flags = FLAGS({"--file-name", "NAME", "The name to record (by default FILE's own)"},
                   {"--media-type", "TYPE", "Such as application/pdf"},
                   {"--logical-path", "PATH", "Where the file stands in its source"}),
    .examples = NAMES("tarn blob put data/orders.csv --media-type text/csv"),
    .writes = true,
    .run = put,
};

const command command_blob_get = {
    .name = "blob get",
    .operands = "DIGEST",
    .summary = "Print a stored file's bytes",
    .details = "DIGEST may also be a whole file_ref. The bytes are checked against it.",
    .flags = FLAGS({"--output", "FILE", "Write to FILE"}),
    .examples = NAMES("tarn blob get \"$(tarn blob put data/orders.csv)\" --output copy.csv"),
    .run = get,
};

const command command_blob_stat = {
    .name = "blob stat",
    .operands = "DIGEST",
    .summary = "Print a stored file's digest and size",
    .details = "DIGEST may also be a whole file_ref. The exit status is 1 if it is not stored.",
    .examples = NAMES("tarn blob stat \"$(tarn blob put data/orders.csv)\""),
    .run = show,
};
