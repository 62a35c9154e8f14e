// Where a test's state database is: in its sandbox, or else at the URL in TARN_TEST_STATE.
#pragma once

#include "db/db.h"
#include "support/unit.h"

char *state_place(const sandbox *box);
db *state_place_open(const sandbox *box); // To look behind the state's interface.

int state_place_setup(void **state); // A sandbox, and no state database yet.
#define state_test(test) cmocka_unit_test_setup_teardown(test, state_place_setup, sandbox_teardown)
