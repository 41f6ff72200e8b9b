/* What each part of a run is given when it is made. All of it outlasts the parts. */
#pragma once

#include "base/loop.h"
#include "supervisor/backend/backends.h"
#include "supervisor/client/helper.h"
#include "supervisor/plan/plan.h"
#include "supervisor/run/images.h"
#include "supervisor/run/options.h"
#include "supervisor/run/sink.h"

struct run_context {
	const char *id;
	const char *state_dir;
	const struct run_options *options;
	const struct profile_settings *settings;
	const struct plan *plan;
	const struct run_images *images;
	/* The "redact" setting of a helper. */
	cJSON *redaction;
	/* What the commands of a pooled sandbox get besides the plan's variables, once it is taken.
	 */
	struct list late_variables;
	struct loop *loop;
	struct client *monitor;
	struct backends *backends;
	struct sink *sink;
};
