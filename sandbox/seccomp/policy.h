/* A seccomp policy in Docker's format, reduced to the rules that apply on this machine. */
#pragma once

#include "base/error.h"

#include <seccomp.h>

enum { POLICY_ARGUMENTS = 6, POLICY_MAX_RULES = 4096 };

struct policy_rule {
	int syscall;
	uint32_t action;
	unsigned condition_count;
	struct scmp_arg_cmp conditions[POLICY_ARGUMENTS];
};

struct policy {
	uint32_t default_action;
	struct policy_rule *rules;
	size_t count;
};

#define AUTO_POLICY AUTO(policy_free)

/* `kernel` is the running release, such as "6.1.0", which `minKernel` is compared with. */
int policy_parse(const char *text, const char *kernel, struct policy *policy, struct error *err);
void policy_free(struct policy *policy);
