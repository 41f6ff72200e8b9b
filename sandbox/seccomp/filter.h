/* A seccomp filter as classic BPF: how to join programs, ask one for a verdict, and load it. */
#pragma once

#include "base/error.h"

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stdbool.h>
#include <stdint.h>

struct filter {
	struct sock_filter *code;
	size_t length;
};

#define AUTO_FILTER AUTO(filter_free)

/* A return value that means "no verdict": filter_append turns it into a jump to what follows. */
#define FILTER_UNDECIDED (SECCOMP_RET_TRACE | 0x7acc)

void filter_append(struct filter *filter, const struct sock_filter *code, size_t length);

/* What the kernel would answer. A malformed program gives SECCOMP_RET_KILL_PROCESS. */
uint32_t filter_verdict(const struct filter *filter, const struct seccomp_data *call);

/* The verdict on a native call whose arguments are all zero. */
uint32_t filter_verdict_on(const struct filter *filter, int syscall);

bool filter_allows(uint32_t verdict);

/* A copy of `filter` that sends a seccomp notification for each exec and, with `denials`, wherever
 * `filter` returns an errno. */
struct filter filter_asking(const struct filter *filter, bool denials);

/* Loads the filter. With `listener`, stores the descriptor on which notifications arrive. */
int filter_load(const struct filter *filter, int *listener, struct error *err);

void filter_free(struct filter *filter);
