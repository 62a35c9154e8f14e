// A connector's definition: its type, which checks all the rest.
#include "connectors/http/auth.h"
#include "project/builder.h"

static void build(G_GNUC_UNUSED project *p, definition *d, tarn_error **faults) {
    connector_def *c = (connector_def *)d;
    c->config = d->options;
    if (c->config->kind != OPTIONS_NULL && !options_expect(c->config, OPTIONS_MAP, faults))
        return;
    const options *type = options_need(c->config, "type", faults);
    if (!options_expect(type, OPTIONS_TEXT, faults) || type->unset_variable)
        return;
    c->uses_oauth = auth_is_oauth(c->config);
    c->ops = connector_find(type->text);
    if (c->ops)
        c->ops->check_config(c->config, faults);
    else
        error_add(faults, options_unknown(type, "connector type", connector_types()));
}

const section connector_section = {
    .heading = "connectors",
    .noun = "connector",
    .size = sizeof(connector_def),
    .build = build,
};
