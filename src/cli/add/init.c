#include "cli/add/scaffold.h"
#include "cli/invocation/flags.h"
#include "cli/terminal/terminal.h"

static const char definitions[] =
    "\n"
    "# Where rows come from.\n"
    "connectors:\n"
    "  files: {type: file, root: data}\n"
    "\n"
    "# Typed, versioned tables. A ? marks a column that may be null.\n"
    "datasets:\n"
    "  shop.orders:\n"
    "    columns:\n"
    "      id: int64\n"
    "      city: string\n"
    "      placed_on: date\n"
    "      amount: decimal(12,2)\n"
    "      note: string?\n"
    "    primary_key: id\n"
    "  shop.sales:\n"
    "    columns:\n"
    "      city: string\n"
    "      orders: int64\n"
    "      revenue: decimal(14,2)\n"
    "    primary_key: city\n"
    "\n"
    "# A sync reads from a connector into a dataset.\n"
    "syncs:\n"
    "  sync-orders:\n"
    "    from: files\n"
    "    read: {path: orders.csv}\n"
    "    into: shop.orders\n"
    "\n"
    "# A step makes one dataset from others, with SQL or a program.\n"
    "steps:\n"
    "  sales-by-city:\n"
    "    inputs: {orders: shop.orders}\n"
    "    output: shop.sales\n"
    "    sql: |\n"
    "      select city, count(*) as orders, sum(amount) as revenue\n"
    "      from orders\n"
    "      group by city\n"
    "      order by revenue desc\n"
    "\n"
    "# A pipeline runs steps in order.\n"
    "pipelines:\n"
    "  reporting:\n"
    "    steps: [sales-by-city]\n";

static const char orders[] = "id,city,placed_on,amount,note\n"
                             "1,Bergen,2026-03-02,42.50,\n"
                             "2,Porto,2026-03-02,18.00,\"Gift, so no receipt\"\n"
                             "3,Bergen,2026-03-03,7.25,\n"
                             "4,Kyoto,2026-03-05,120.00,Leave at the door\n"
                             "5,Porto,2026-03-06,64.90,\n";

static tarn_error *write_project(const char *folder, const char *id, json *created) {
    for (const char *const *name = NAMES(PROJECT_FILE, "data/orders.csv"); *name; name++) {
        if (!scaffold_exists(folder, *name))
            continue;
        g_autofree char *path = g_build_filename(folder, *name, NULL);
        return error_hint(error_new(TARN_INVALID, "%s is already there; nothing was written", path),
                          "name a new folder: `tarn init DIR`");
    }
    TRY(scaffold_ignore_file(folder, created));
    TRY(scaffold_create(folder, "data/orders.csv", orders, created));
    g_autofree char *text = g_strconcat("project: ", id, "\n" SCAFFOLD_SETTINGS, definitions, NULL);
    return scaffold_create(folder, PROJECT_FILE, text, created);
}

static void print_next_steps(const invocation *call, const char *id, const char *folder) {
    g_autofree char *tarn = scaffold_command_word();
    g_autofree char *absolute = g_canonicalize_filename(folder, NULL);
    g_autofree char *place = scaffold_shell_word(flag_given(call, "-C") ? absolute : folder);
    terminal_print("Made the project %s:\n\n"
                   "  tarn.yaml        a sync, a SQL step and their two datasets\n"
                   "  data/orders.csv  five orders to start with\n\n"
                   "Next:\n\n",
                   id);
    if (!g_str_equal(place, "."))
        terminal_print("  cd %s\n", place);
    terminal_print("  %s run\n  %s query 'from shop.sales'\n", tarn, tarn);
}

static tarn_error *init(invocation *call) {
    const char *folder = operand(call, 0) && *operand(call, 0) ? operand(call, 0) : ".";
    g_autofree char *id = scaffold_project_id(folder, "shop");
    g_autoptr(json) result = json_new_object();
    json_add(result, "project", json_new_string(id));
    TRY(write_project(folder, id, json_add(result, "files", json_new_array())));
    if (call->json)
        terminal_json(g_steal_pointer(&result));
    else
        print_next_steps(call, id, folder);
    return NULL;
}

const command command_init = {
    .name = "init",
    .operands = "[DIR]",
    .summary = "Write a small working project",
    .details = "DIR is made if need be; the default is the current folder. No file is replaced.",
    .examples = NAMES("tarn init my-project"),
    .standalone = true,
    .run = init,
};
