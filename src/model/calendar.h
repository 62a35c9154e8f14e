// Dates and times of the Gregorian calendar, to and from text.
#pragma once

#include "base/clock.h"
#include "base/error.h"

// The first day of year 1 and the last of year 9999, in days since 1970.
enum {
    FIRST_DAY = -719162,
    LAST_DAY = 2932896
};

static inline bool date_in_range(int64_t days) {
    return days >= FIRST_DAY && days <= LAST_DAY;
}

static inline bool timestamp_in_range(int64_t instant_us) {
    return instant_us >= FIRST_DAY * DAY_US && instant_us < (LAST_DAY + 1) * DAY_US;
}

// A date, with perhaps a time and a zone, as it was written.
typedef struct {
    int64_t local_us; // Since 1970, on the writer's clock.
    int64_t offset_us;
    int fraction_digits;
    bool has_time, has_zone;
    bool was_cut; // A digit finer than a microsecond was not zero.
} moment;

typedef enum {
    MOMENT_READ,
    MOMENT_MISSPELLED,
    MOMENT_UNREAL, // Such as 30 February, or hour 25.
} moment_status;

moment_status moment_read_iso(const char *text, size_t size, moment *out);
// `format` is as strptime's, in English, with %f for the digits of a fraction.
moment_status moment_read_format(const char *text, size_t size, const char *format, moment *out);

// How many instants show `local_us` on the zone's clocks: 0, 1 or 2. `*out` is the last of them.
int zone_find_instants(GTimeZone *zone, int64_t local_us, int64_t *out);

// These also spell years outside the range, and the engine's infinities.
void date_write(GString *out, int32_t days);
void timestamp_write(GString *out, int64_t instant_us);
