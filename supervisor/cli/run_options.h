/* From the options of `run` and its kin, and a profile, to a request. */
#pragma once

#include "supervisor/cli/options.h"
#include "supervisor/run/run.h"

extern const struct option run_option_table[];
/* The options of a pool, and then those of a run. */
extern const struct option pool_option_table[];

/* All but the profile. */
struct run_options run_options_read(const struct arguments *arguments);

/* Lays the options that have a key over `profile`. */
int run_options_apply(const struct arguments *arguments, cJSON *profile, struct error *err);

/* Loads the profile, and lays the options and the command over it. */
int run_options_load_profile(const struct arguments *arguments, struct run_options *options,
                             struct error *err);

/* With "debug", a payload needs time to write its trace. Unless `overrules_profile` is set, a grace
 * other than the default stays. */
void run_options_extend_grace(cJSON *profile, bool overrules_profile);
