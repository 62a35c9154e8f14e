// The connector and the source for a vendor's account, and which credential goes where.
#include "cli/add/add.h"
#include "project/files/dotenv.h"

// In these texts, @ stands for the start of the variables' names.
typedef struct {
    const char *name;
    const char *connector, *source; // The lines after `type`, and after `from`.
    const char *credentials;
} vendor;

static const vendor vendors[] = {
    {"stripe", "  auth: {type: bearer, token: \"${@KEY}\"}\n",
     "  # tables: [customers, invoices, subscriptions]\n",
     "  @KEY: a restricted key that may read events, and each resource that you want\n"},
    {"hubspot", "  auth: {type: bearer, token: \"${@TOKEN}\"}\n",
     "  # exclude_tables: [\"emails*\"]\n",
     "  @TOKEN: a service key or a private app's token, with the read scopes of your objects\n"
     "    and of their schemas\n"},
    {"airtable",
     "  auth: {type: bearer, token: \"${@TOKEN}\"}\n"
     "  # bases: [appXXXXXXXXXXXXXX]\n",
     "",
     "  @TOKEN: a personal access token with the scopes schema.bases:read and data.records:read\n"},
    {"salesforce",
     "  base_url: \"${@URL}\"\n"
     "  auth:\n"
     "    type: client_credentials\n"
     "    token_url: \"${@URL}/services/oauth2/token\"\n"
     "    client_id: \"${@ID}\"\n"
     "    client_secret: \"${@SECRET}\"\n",
     "  # An org has hundreds of objects, and one daily quota for all its apps.\n"
     "  tables: [Account, Contact, Opportunity]\n",
     "  @URL: your org's address, such as https://acme.my.salesforce.com\n"
     "  @ID: the consumer key of an app with the api scope and the client credentials flow\n"
     "  @SECRET: its consumer secret\n"},
};

static const vendor *find_vendor(const char *name) {
    for (size_t i = 0; i < G_N_ELEMENTS(vendors); i++)
        if (g_ascii_strcasecmp(name, vendors[i].name) == 0)
            return &vendors[i];
    return NULL;
}

bool add_is_vendor(const char *target) {
    return find_vendor(target) && !g_file_test(target, G_FILE_TEST_EXISTS);
}

void add_vendor(const char *name, addition *a) {
    const vendor *v = find_vendor(name);
    a->id = a->id ?: g_strdup(v->name);
    g_autofree char *prefix = addition_variable(a, "");
    g_autoptr(GString) text = g_string_new(NULL);
    g_string_printf(text, "%s:\n  type: %s\n%s", a->id, v->name, v->connector);
    g_string_replace(text, "@", prefix, 0);
    addition_add_source(a, text->str, v->source);
    g_string_printf(a->findings,
                    "Set in " DOTENV_FILE ", as NAME=value, or in the environment:\n%s",
                    v->credentials);
    g_string_replace(a->findings, "@", prefix, 0);
}
