/* Covers: sandbox/seccomp/policy.c sandbox/seccomp/compile.c sandbox/seccomp/fixed.c */
#include "sandbox/seccomp/compile.h"
#include "tests/fuzz/fuzz.h"
#include <sys/syscall.h>

/* No policy opens what the fixed rules close. */
FUZZ(input)
{
	static const int closed[] = {SYS_mount,          SYS_bpf,    SYS_keyctl,
	                             SYS_io_uring_setup, SYS_clone3, SYS_socket};
	AUTO_FILTER struct filter filter = {0};
	if (compile_policy(buffer_text(input), &filter, IGNORED) < 0)
		return;
	for (size_t i = 0; i < COUNT_OF(closed); i++)
		REQUIRE(!filter_allows(filter_verdict_on(&filter, closed[i])));
}
