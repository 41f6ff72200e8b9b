/* A folder for the caller that appears whole or not at all. It is filled under a hidden name, which
 * the run's record has, so that a sweep can remove it after a crash. */
#pragma once

#include "base/file.h"

struct delivery {
	/* The folder that the caller named. NULL if there is to be no delivery. */
	char *parent;
	char *staging;
	/* The name that it gets in `parent`. With `is_numbered`, a name that is taken gives way to
	 * the first free one of NAME+2, NAME+3 and so on. */
	char *name;
	bool is_numbered;
	int dir;
	/* Of the files; folders get the matching search bits. */
	mode_t mode;
	struct owner owner;
	struct list folders;
};

#define DELIVERY_STAGING_PREFIX ".paddock-"
#define DELIVERY_NONE ((struct delivery){.dir = -1})

/* Makes `parent` if need be, checks that it can be written to, and chooses the hidden name. The
 * caller has set the mode and the owner. */
int delivery_prepare(struct delivery *delivery, const char *parent, struct error *err);

/* Returns a new file at a relative path with no "." or ".." in it. */
int delivery_create(struct delivery *delivery, const char *path, struct error *err);

/* Syncs the folders and gives the delivery its name, and stores its path. Fails with -EEXIST if
 * that name is taken. */
int delivery_commit(struct delivery *delivery, char **path, struct error *err);

/* Removes whatever has not been committed, and frees the delivery. */
void delivery_close(struct delivery *delivery);
void delivery_free(struct delivery *delivery);

/* The mode of the delivery's folders. */
mode_t delivery_folder_mode(const struct delivery *delivery);

/* Gives a file the delivery's owner. A filesystem without owners refuses, which is no failure. */
int delivery_give_away(const struct delivery *delivery, int fd);
