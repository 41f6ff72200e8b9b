/* A folder for the caller that appears whole or not at all. It is filled under a hidden name, which
 * the run's record has, so that a sweep can remove it after a crash. */
#pragma once

#include "base/file.h"

struct delivery {
	/* The folder that the caller named. NULL if there is to be no delivery. */
	char *parent;
	char *staging;
	int dir;
	/* Of the files; folders get the matching search bits. */
	mode_t mode;
	struct owner owner;
	struct list folders;
};

#define DELIVERY_NONE ((struct delivery){.dir = -1})

/* Makes `parent` if need be, and checks that it can be written to. */
int delivery_prepare(struct delivery *delivery, const char *parent, struct owner owner, mode_t mode,
                     struct error *err);

/* Returns a new file at a relative path with no "." or ".." in it. */
int delivery_create(struct delivery *delivery, const char *path, struct error *err);

int delivery_write(struct delivery *delivery, const char *path, const char *text,
                   struct error *err);

/* Syncs the folders and gives the delivery its name, and stores its path. If that name is taken,
 * fails with -EEXIST, or with `numbered` takes the first free one of NAME+2, NAME+3 and so on. */
int delivery_commit(struct delivery *delivery, const char *name, bool numbered, char **path,
                    struct error *err);

/* Removes whatever has not been committed. */
void delivery_close(struct delivery *delivery);
