/* Lists a tree that the payload wrote, within bounds and following no link. */
#pragma once

#include "base/digest.h"
#include "base/error.h"

#include <sys/stat.h>

enum { SURVEY_MAX_DEPTH = 16, SURVEY_MAX_PATH_LENGTH = 1024, SURVEY_MAX_ITEMS = 100000 };

struct item {
	/* A folder is listed only if what it holds is not. */
	char *path;
	mode_t mode;
	nlink_t links;
	uint64_t size;
	/* A program may set the first, as tar does. */
	struct timespec modified, changed;
	bool is_sparse;
	bool matched;
	/* Why it was rejected, or NULL. */
	char *fault;
	struct digest digest;
};

struct survey {
	int top;
	/* Sorted by path. */
	struct item *items;
	size_t count;
};

/* Makes each folder and file readable first, as its owner can. */
int survey_take(int top, struct survey *survey, struct error *err);

int survey_open(const struct survey *survey, const struct item *item);

/* Why this is no plain file that could be copied, or NULL. */
const char *survey_irregularity(const struct item *item);
