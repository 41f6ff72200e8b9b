/* From a policy to one filter in three stages: the fixed rules, then the policy's refusals, then
 * what it allows. So a refusal wins wherever two rules match. */
#pragma once

#include "sandbox/seccomp/filter.h"

/* Compiles the text of a Docker-format policy for this kernel. */
int compile_policy(const char *text, struct filter *filter, struct error *err);

/* The same for a file. */
int compile_policy_file(const char *path, struct filter *filter, struct error *err);
