/* Parses an HTTP request's target into its site and path. */
#pragma once

#include "policy/rules/rule.h"

struct url {
	/* 0 for a target that is only a path. */
	enum scheme scheme;
	struct target target;
	/* The path with its query, or empty if the URL has none. Points into the parsed text. */
	const char *path;
};

/* A request's target: "/path", or "http://host:port/path". */
bool url_parse(const char *text, struct url *url);
