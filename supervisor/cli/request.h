/* From the options of `run` and `learn`, and a profile, to a request. */
#pragma once

#include "supervisor/cli/options.h"
#include "supervisor/run/run.h"

/* The first is `learn`'s alone. */
extern const struct option request_options[];
#define REQUEST_RUN_OPTIONS (request_options + 1)

/* All but the profile. */
struct request request_read(const struct arguments *arguments);

/* Lays the options that have a key over `profile`. */
int request_apply_options(const struct arguments *arguments, cJSON *profile, struct error *err);

/* Loads the profile, and lays the options and the command over it. */
int request_load_profile(const struct arguments *arguments, struct request *request,
                         struct error *err);
