#pragma once

// A table's name as the SQL spells it: `a.b.c` has three parts, `"a.b.c"` one.
typedef struct {
    char **parts; // One to three, then NULL.
    int line;     // Where it is first used.
} sql_name;
