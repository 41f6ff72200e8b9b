/* The console: `paddock watch` and `paddock inspect --export`.
 *
 * Its server, in watch/server, runs under a leased uid. It parses the records, and what
 * viewers and payloads send. This process stays root as its broker (broker.h).
 *
 * The server has its own files as JSON on descriptor 3, its settings on 4, the broker on 5, the
 * listener on 6, and the key of --identity on 7. */
#pragma once

#include "supervisor/cli/options.h"

struct watch_task {
	/* With -1, the server prints the run as one page, and exits. */
	int listener;
	/* Its standard output. */
	int output;
};

/* Returns when the server has ended. `arguments` may have a run's id, --attempt and --identity. */
int watch_launch(const struct arguments *arguments, const struct watch_task *task,
                 struct error *err);
