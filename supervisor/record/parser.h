/* Keeps the JSON parser away from root.
 *
 * A job is its submitter's bytes. A record was written by a front that had no root, from what its
 * helpers said, and a manifest lies in a folder of the caller's. So when this process is root, a
 * child with no privilege parses them, and sends back a tree of typed values. One child serves all
 * calls. */
#pragma once

#include "base/buffer.h"
#include "base/json.h"

typedef int parser_function(struct buffer *text, cJSON **out, struct error *err);

/* Has `parse` read `text`. A failure of the child itself is -EIO. */
int parser_run(parser_function *parse, struct buffer *text, cJSON **out, struct error *err);

/* For one JSON value, and for a list of the values on whole lines, with null for a damaged line. */
parser_function parser_value, parser_lines;

/* Reads and parses a file. */
int parser_read(int dir, const char *path, cJSON **out, struct error *err);

/* The same, but a file that is absent, or that a crash has cut short, gives NULL and no error. */
int parser_recover(int dir, const char *path, cJSON **out, struct error *err);

/* Ends the child, if there is one. A later call starts another. */
void parser_stop(void);
