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

/* Mounts it read-only at `target`, where the payload can read what its owner can. `hidden` has the
 * names at its top that must not show. */
int source_add(struct root *root, const struct source *source, const char *target,
               const struct list *hidden, struct error *err);

/* The same for a part of an operating system's tree, in which root's private files stay so. */
int source_add_system(struct root *root, const struct source *source, const char *target,
                      struct error *err);

void source_close(struct source *source);
