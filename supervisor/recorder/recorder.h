/* paddock-recorder stands between the payload's streams and the caller's, which are its own 0 to 2.
 * Settings: "uid"; "terminal"; "separate_errors"; "explain". */
#pragma once

#include "base/confine.h"

enum {
	RECORDER_INPUT = HELPER_FIRST_OWN_FD,
	RECORDER_OUTPUT,
	RECORDER_ERRORS,
	/* With "explain": the payload's seccomp filter as the policy has it. */
	RECORDER_POLICY,
	RECORDER_FD_END,
};
