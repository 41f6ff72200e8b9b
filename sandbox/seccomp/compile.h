/* Builds the payload's seccomp filter. A policy in Docker's JSON format is parsed into rules
 * (policy.h), and compiled with libseccomp into one BPF program (filter.h). The program has three
 * stages: the fixed rules that no policy can change (fixed.h), then the policy's denials, then what
 * it allows. So a denial wins wherever two rules match. */
#pragma once

#include "sandbox/seccomp/filter.h"

/* Compiles the text of a Docker-format policy for this kernel. */
int compile_policy(const char *text, struct filter *filter, struct error *err);

/* Reads the policy at `path`, and compiles it as compile_policy does. */
int compile_policy_file(const char *path, struct filter *filter, struct error *err);
