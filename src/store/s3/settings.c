#include "store/s3/settings.h"

#include <string.h>
#include <unistd.h>

#include "net/http.h"
#include "store/s3/variables.h"

#define SCHEME "s3://"
#define NAME_LETTERS G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "-._"
#define ENCRYPTION_HEADER "x-amz-server-side-encryption"

bool s3_is_plain_name(const char *text) {
    return text && *text && !text[strspn(text, NAME_LETTERS)];
}

// The address may hold a password, so it is not shown.
static tarn_error *read_location(s3_settings *s, const char *location) {
    g_auto(GStrv) parts = g_strsplit(location + strlen(SCHEME), "/", -1);
    bool is_fit = s3_is_plain_name(parts[0]);
    g_autoptr(GString) prefix = g_string_new(NULL);
    for (size_t i = 1; is_fit && parts[i]; i++) {
        is_fit = !g_str_equal(parts[i], ".") && !g_str_equal(parts[i], "..");
        if (*parts[i])
            g_string_append_printf(prefix, "%s/", parts[i]);
    }
    if (!is_fit)
        return error_hint(error_new(TARN_INVALID, "the address names no place in a bucket"),
                          "write s3://bucket/prefix, and give the keys in AWS_* variables");
    s->name = g_strdup(parts[0]);
    s->prefix = g_strdup(prefix->str);
    s->location = g_strconcat(SCHEME, s->name, "/", s->prefix, NULL);
    *strrchr(s->location, '/') = '\0';
    return NULL;
}

tarn_error *s3_check_location(const char *location) {
    s3_settings read = {0};
    tarn_error *fault = read_location(&read, location);
    s3_settings_clear(&read);
    return fault;
}

static const char *either(const char *const *environment, const char *first, const char *second) {
    const char *text = s3_variable(environment, first);
    return text ? text : s3_variable(environment, second);
}

static tarn_error *read_endpoint(s3_settings *s, const char *const *environment) {
    const char *region = either(environment, "AWS_REGION", "AWS_DEFAULT_REGION");
    s->region = g_strdup(region ? region : "us-east-1");
    if (!s3_is_plain_name(s->region))
        return error_hint(error_new(TARN_INVALID, "AWS_REGION is not the name of a region"),
                          "write one such as eu-west-1");
    const char *endpoint = either(environment, "AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL");
    if (endpoint) {
        TRY_AS(http_check_url(endpoint), "AWS_ENDPOINT_URL");
        s->url = g_build_path("/", endpoint, s->name, NULL);
    } else if (strchr(s->name, '.')) { // The wildcard certificate does not cover a dotted name.
        s->url = g_strdup_printf("https://s3.%s.amazonaws.com/%s", s->region, s->name);
    } else {
        s->url = g_strdup_printf("https://%s.s3.%s.amazonaws.com", s->name, s->region);
    }
    return NULL;
}

static tarn_error *read_ca_file(s3_settings *s, const char *const *environment,
                                const char *folder) {
    const char *path = s3_variable(environment, "AWS_CA_BUNDLE");
    if (!path || g_ascii_strncasecmp(s->url, "https:", strlen("https:")) != 0)
        return NULL;
    s->ca_file = g_canonicalize_filename(path, folder);
    if (access(s->ca_file, R_OK) == 0)
        return NULL;
    return error_hint(error_from_errno("AWS_CA_BUNDLE: cannot read %s", s->ca_file),
                      "name a PEM file with the certificate of the server's authority");
}

static tarn_error *check_encryption(const char *kind, const char *key_id) {
    static const char *const kinds[] = {"AES256", "aws:kms", "aws:kms:dsse", NULL};
    if (!g_strv_contains(kinds, kind))
        return error_hint(
            error_new(TARN_INVALID, "AWS_SERVER_SIDE_ENCRYPTION names no kind of encryption"),
            "write AES256 for SSE-S3, aws:kms for SSE-KMS, or aws:kms:dsse");
    if (key_id && g_str_equal(kind, "AES256"))
        return error_hint(error_new(TARN_INVALID, "AWS_SSE_KMS_KEY_ID is set, but "
                                                  "AWS_SERVER_SIDE_ENCRYPTION is AES256"),
                          "write aws:kms to use that key, or unset AWS_SSE_KMS_KEY_ID");
    if (key_id && key_id[strspn(key_id, NAME_LETTERS ":/")])
        return error_hint(error_new(TARN_INVALID, "AWS_SSE_KMS_KEY_ID does not name a key"),
                          "give the key's id, its ARN, or alias/NAME");
    return NULL;
}

static tarn_error *read_encryption(s3_settings *s, const char *const *environment) {
    const char *key_id = s3_variable(environment, "AWS_SSE_KMS_KEY_ID");
    const char *kind = s3_variable(environment, "AWS_SERVER_SIDE_ENCRYPTION");
    if (!kind && !key_id)
        return NULL;
    kind = kind ? kind : "aws:kms";
    TRY(check_encryption(kind, key_id));
    s->encryption = g_new0(char *, 3);
    s->encryption[0] = g_strconcat(ENCRYPTION_HEADER ": ", kind, NULL);
    if (key_id)
        s->encryption[1] = g_strconcat(ENCRYPTION_HEADER "-aws-kms-key-id: ", key_id, NULL);
    return NULL;
}

tarn_error *s3_settings_read(const char *location, const char *const *environment,
                             const char *folder, s3_settings *out) {
    TRY(read_location(out, location));
    TRY(read_endpoint(out, environment));
    TRY(read_ca_file(out, environment, folder));
    return read_encryption(out, environment);
}

void s3_settings_clear(s3_settings *s) {
    char *texts[] = {s->location, s->name, s->prefix, s->region, s->url, s->ca_file};
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++)
        g_free(texts[i]);
    g_strfreev(s->encryption);
}
