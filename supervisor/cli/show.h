/* What the commands that read records share. */
#pragma once

#include "base/json.h"
#include "supervisor/cli/options.h"
#include "supervisor/record/record.h"

/* Opens the record of the run that the first operand names, without locking it. With
 * --attempt, `dir` is the folder of that attempt. */
int show_open(const struct arguments *arguments, struct record *record, struct error *err);

/* "paddock ps", or for a submitter "paddock own ps". */
const char *show_ps_command(const struct arguments *arguments);

/* Whether the caller may know of the run with this result, which may be NULL. */
bool show_is_visible(const struct arguments *arguments, const cJSON *result);

/* Its result; for a run that is under way, what is known so far. */
cJSON *show_read(const struct record *record);

bool show_is_running(const struct record *record);

/* Prints a value as JSON. */
void show_json(const cJSON *value);

/* A value on one line, for a person: a list's items, or KEY=VALUE pairs. */
char *show_plainly(const cJSON *value);
