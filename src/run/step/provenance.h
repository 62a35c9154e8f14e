// What a step's output was made from, and whether that still holds.
//
// Each commit of a step stores its provenance in the writer's record: the digest of its definition
// with the variables and macros that it uses, Tarn's version, and each input's table id and
// columns. The record also has the inputs' versions, and the version of the output that the step
// left.
#pragma once

#include "project/project.h"
#include "query/query.h"

// Why the stored output may not be what the step makes of the input versions that it last read. Of
// several reasons, the first counts.
typedef enum {
    REBUILD_NONE,
    REBUILD_NEW,
    REBUILD_UNRECORDED, // Its last commit stored no provenance, as those of release 0.1.0.
    REBUILD_DEFINITION,
    REBUILD_INPUT_DROPPED,
    REBUILD_INPUT_COLUMNS,
    REBUILD_OUTPUT,
    REBUILD_TARN_VERSION,
    // A program, SQL on an engine or over its own output, or SQL or a condition that uses now().
    REBUILD_UNSTABLE,
    REBUILD_DESCRIPTIONS, // The rows still hold, but only a run stores the new texts.
} rebuild_reason;

const char *rebuild_reason_text(rebuild_reason reason); // For users. NULL for REBUILD_NONE.

// In all of these, `inputs` has one for each of the step's, and `output` is the step's dataset as
// table_open() gives it.

// What a commit of the step from these inputs is to store.
json *provenance_describe(engine *e, const project *p, const step_def *step,
                          const query_input *inputs);
bool provenance_is_stable(const json *provenance); // See REBUILD_UNSTABLE.
// `now` is from provenance_describe(). Whether the inputs have newer versions is not judged.
rebuild_reason provenance_compare(const json *now, const step_def *step, const table *output);
// The same as far as REBUILD_DEFINITION, which needs no input.
rebuild_reason provenance_compare_definition(engine *e, const project *p, const step_def *step,
                                             const table *output);
// The id of the first input that is at another version than the step's last commit read, or NULL.
// Its own output, which moves with every commit, does not count.
const char *provenance_find_moved_input(const step_def *step, const query_input *inputs,
                                        const table *output);
