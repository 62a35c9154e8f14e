#include "model/result/test_outcome.h"

const char *const test_status_names[] = {"passed", "failed", "warned", "skipped"};
