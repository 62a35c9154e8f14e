#include "db/postgres_binary.h"

#include "base/clock.h"
#include "model/value/number.h"

static void write_int64(GString *out, int64_t number) {
    pg_binary_int32(out, sizeof number);
    pg_binary_int64(out, number);
}

static void write_numeric(GString *out, int128 scaled, int scale) {
    int16_t groups[DECIMAL_DIGITS / NUMERIC_GROUP_DIGITS + 2]; // The last first.
    int count = 0, odd = scale % NUMERIC_GROUP_DIGITS;
    uint128 rest = int128_magnitude(scaled);
    if (odd && rest) {
        groups[count++] =
            (int16_t)(rest % powers_of_ten[odd] * powers_of_ten[NUMERIC_GROUP_DIGITS - odd]);
        rest /= powers_of_ten[odd];
    }
    for (; rest > UINT64_MAX; rest /= NUMERIC_BASE)
        groups[count++] = (int16_t)(rest % NUMERIC_BASE);
    for (uint64_t small = (uint64_t)rest; small; small /= NUMERIC_BASE)
        groups[count++] = (int16_t)(small % NUMERIC_BASE);
    int last = 0;
    while (last < count && groups[last] == 0)
        last++;
    pg_binary_int32(out, (4 + count - last) * (int)sizeof(int16_t));
    pg_binary_int16(out, (int16_t)(count - last));
    pg_binary_int16(
        out, (int16_t)(count ? count - 1 - (scale + NUMERIC_GROUP_DIGITS - 1) / NUMERIC_GROUP_DIGITS
                             : 0));
    pg_binary_int16(out, scaled < 0 ? NUMERIC_NEGATIVE : 0);
    pg_binary_int16(out, (int16_t)scale);
    while (count > last)
        pg_binary_int16(out, groups[--count]);
}

// The engine's infinities are the largest number and its negative; PostgreSQL's the extremes.
static int64_t since_2000(int64_t since_1970, int64_t largest, int64_t offset) {
    if (since_1970 == largest)
        return largest;
    return since_1970 <= -largest + offset ? -largest - 1 : since_1970 - offset;
}

void pg_binary_write(GString *out, column_type type, value v) {
    switch (type.kind) {
    case TYPE_BOOLEAN:
        pg_binary_int32(out, 1);
        g_string_append_c(out, (char)v.boolean);
        break;
    case TYPE_INT64:
    case TYPE_FLOAT64: // By its bits.
        write_int64(out, v.int64);
        break;
    case TYPE_DECIMAL:
        write_numeric(out, v.decimal, type.scale);
        break;
    case TYPE_DATE:
        pg_binary_int32(out, sizeof v.date);
        pg_binary_int32(out, (int32_t)since_2000(v.date, INT32_MAX, DAYS_FROM_1970_TO_2000));
        break;
    case TYPE_TIMESTAMP:
        write_int64(out, since_2000(v.timestamp, INT64_MAX, DAYS_FROM_1970_TO_2000 * DAY_US));
        break;
    default:
        pg_binary_int32(out, (int32_t)v.bytes.size);
        g_string_append_len(out, v.bytes.data, (gssize)v.bytes.size);
    }
}
