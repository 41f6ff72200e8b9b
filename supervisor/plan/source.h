/* A file or directory of the host that is to show inside. Its path is resolved once; the checks
 * and the mount both work on what was opened then. */
#pragma once

#include "sandbox/root.h"

#include <sys/stat.h>

struct source {
	int fd;
	/* With no link left in it. */
	char *path;
	struct stat status;
};

#define SOURCE_NONE ((struct source){.fd = -1})
#define AUTO_SOURCE AUTO(source_close)

/* Refuses whatever is neither a directory nor a regular file. */
int source_open(const char *path, struct source *source, struct error *err);

/* Adds a step that shows the source read-only at `target`, where the payload can read what its
 * owner can. The step takes over the descriptor. */
struct root_step *source_add(struct root *root, struct source *source, const char *target);

/* Adds a part of an operating system's tree, in which root's private files stay unreadable. */
void source_add_system(struct root *root, struct source *source, const char *target);

void source_close(struct source *source);
