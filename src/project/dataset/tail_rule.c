#include "project/dataset/tail_rule.h"

#include "base/clock.h"

#define FLUSH_AFTER_US (5 * MINUTE_US)

tail_rule tail_rule_read(const options *map, const tail_rule *inherited, tarn_error **faults) {
    tail_rule usual = inherited ? *inherited : (tail_rule){false, FLUSH_AFTER_US};
    tail_rule rule = {options_boolean(map, "tail", usual.is_on, faults),
                      options_duration_us(map, "flush_after", usual.flush_after_us, faults)};
    const options *after = options_get(map, "flush_after");
    // With `tail` written, it may be a variable that is true elsewhere.
    if (after && !rule.is_on && !options_get(map, "tail"))
        error_add(faults,
                  error_hint(options_fault(after, "flush_after means nothing without a tail"),
                             "add tail: true, or remove flush_after"));
    return rule;
}

void tail_rule_refuse(const options *map, const char *cause, const char *hint,
                      tarn_error **faults) {
    const options *node = options_get(map, "tail");
    error_add(faults, error_hint(options_fault(node ? node : map, "%s", cause),
                                 "%s, or remove tail", hint));
}
