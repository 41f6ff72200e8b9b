/* The end of a copy that has a sandbox's files.
 *
 * In a container that is the collector. A virtual machine has files that the host cannot open, so
 * there a process of the guest serves the copy, and the collector passes its frames on. The
 * collector trusts none of them: it bounds the copy, and counts and hashes it itself. */
#pragma once

#include "transfer/send.h"

#include <linux/openat2.h>

/* How a path is resolved beneath a sandbox's root. */
#define INSIDE (RESOLVE_IN_ROOT | RESOLVE_NO_SYMLINKS)

#define INSIDE_TOO_LARGE "%s has %lu bytes, more than the sandbox's writable places hold together"

struct inside_target {
	/* An absolute path, and the name that the copy gets if that is a folder. */
	const char *path, *name;
	/* The path is a folder to be made. */
	bool makes_folder;
};

/* Opens the destination beneath the sandbox's root `top`, and receives the copy there. Stores its
 * whole path once that is known. */
int inside_receive(int top, int stream, const struct inside_target *target,
                   const struct copy_observer *observer, char **whole, struct error *err);

/* In a guest: serves the one copy that the collector asks for on `stream`. */
void inside_serve(int top, int stream);

/* A copy that the collector passes between its caller and a guest. */
struct inside_relay {
	int caller, guest;
	const struct copy_observer *observer;
	uint64_t max_size;
	/* Only folders may pass. */
	bool refuses_files;
};

int inside_relay_in(const struct inside_relay *relay, const struct inside_target *target,
                    char **whole, struct error *err);

/* Gives -EACCES for a file that `refuses_files` has kept in, with its path beneath `path` as
 * the text. */
int inside_relay_out(const struct inside_relay *relay, const char *path, struct error *err);
