#include "engine/parse/functions.h"

#include <string.h>

// Each list has a space before and after every name.

static const char aggregates[] =
    " any_value approx_count_distinct approx_quantile approx_top_k arbitrary arg_max arg_max_null"
    " arg_max_nulls_last arg_min arg_min_null arg_min_nulls_last argmax argmin array_agg avg"
    " bit_and bit_or bit_xor bitstring_agg bool_and bool_or corr count count_if count_star countif"
    " covar_pop covar_samp cume_dist dense_rank entropy favg fill first first_value fsum geomean"
    " geometric_mean group_concat histogram histogram_exact json_group_array json_group_object"
    " json_group_structure kahan_sum kurtosis kurtosis_pop lag last last_value lead list listagg"
    " mad max max_by mean median min min_by mode nth_value ntile percent_rank product quantile"
    " quantile_cont quantile_disc rank rank_dense regr_avgx regr_avgy regr_count regr_intercept"
    " regr_r2 regr_slope regr_sxx regr_sxy regr_syy reservoir_quantile row_number sem skewness"
    " stddev stddev_pop stddev_samp string_agg sum sum_no_overflow sumkahan var_pop var_samp"
    " variance wavg weighted_avg ";

static const char unnests[] = " generate_subscripts regexp_split_to_table unlist unnest ";

// DuckDB calls some of these consistent, such as current_localtime and reservoir_quantile.
static const char unstable_functions[] =
    " ago current_catalog current_connection_id current_database current_date current_localtime"
    " current_localtimestamp current_query current_query_id current_schema current_schemas"
    " current_transaction_id currval gen_random_uuid get_current_time get_current_timestamp"
    " in_search_path nextval now pg_conf_load_time pg_postmaster_start_time random"
    " reservoir_quantile setseed stats today transaction_timestamp txid_current uuid uuidv4 uuidv7"
    " vector_type version ";

static const char clock_keywords[] =
    " current_date current_time current_timestamp localtime localtimestamp ";

static bool is_listed(const char *list, const char *name) {
    if (!name || strchr(name, ' '))
        return false;
    g_autofree char *lower = g_ascii_strdown(name, -1);
    g_autofree char *spaced = g_strconcat(" ", lower, " ", NULL);
    return strstr(list, spaced) != NULL;
}

// `current_date.year()` parses as a function in a schema of that name.
static const char *find_clock_keyword(const json *node) {
    const json *parts = json_get(node, "column_names");
    for (size_t i = 0; i < json_count(parts); i++)
        if (is_listed(clock_keywords, json_text(json_at(parts, i))))
            return json_text(json_at(parts, i));
    const char *schema_name = json_text_at(node, "schema");
    return is_listed(clock_keywords, schema_name) ? schema_name : NULL;
}

static char *find_unstable(const json *node, const char *function) {
    if (is_listed(unstable_functions, function))
        return g_strdup_printf("%s()", function);
    // It counts from today.
    if (is_listed(" age ", function) && json_count(json_get(node, "children")) < 2)
        return g_strdup("age() with one argument");
    if (json_get(json_get(node, "sample"), "method"))
        return g_strdup("a sample");
    return g_strdup(find_clock_keyword(node));
}

expression_traits builtin_traits(const json *node, char **construct) {
    const char *function = json_text_at(node, "function_name");
    expression_traits traits = 0;
    if (json_says(node, "class", "WINDOW"))
        traits |= HOLDS_WINDOW;
    else if (is_listed(aggregates, function))
        traits |= HOLDS_AGGREGATE;
    if (json_says(node, "class", "SUBQUERY"))
        traits |= HOLDS_SUBQUERY;
    if (is_listed(unnests, function))
        traits |= HOLDS_UNNEST;
    g_autofree char *unstable = find_unstable(node, function);
    if (unstable)
        traits |= HOLDS_UNSTABLE;
    if (unstable && construct)
        *construct = g_steal_pointer(&unstable);
    return traits;
}
