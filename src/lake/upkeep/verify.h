// The part of upkeep_verify() that concerns rows, tombstones and the tail.
#pragma once

#include "lake/table/content.h"

MUST_USE tarn_error *upkeep_verify_content(const file_layout *layout, const content *c);
