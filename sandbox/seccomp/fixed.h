/* The part of the payload's filter that no policy can change. It comes first in the program. */
#pragma once

#include "sandbox/seccomp/filter.h"

#include <sys/syscall.h>

/* Calls from this number on date from Linux 5.1 or later, and programs fall back from them only
 * on ENOSYS. The kernel has used no number near FIXED_SYSCALL_END. */
enum { FIXED_FIRST_RECENT = SYS_rseq + 1, FIXED_SYSCALL_END = 640 };

/* Appends the fixed rules. A recent call gets ENOSYS unless it is marked in `known`. */
void fixed_append(struct filter *filter, const bool known[FIXED_SYSCALL_END]);
