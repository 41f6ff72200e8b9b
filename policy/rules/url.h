/* Which site and path an HTTP request is for. */
#pragma once

#include "policy/rules/rule.h"

struct url {
	/* 0 for a target that is only a path. */
	enum scheme scheme;
	struct target target;
	/* With its query; empty if the URL has none. It points into the text. */
	const char *path;
};

/* A request's target: "/path", or "http://host:port/path". */
bool url_parse(const char *text, struct url *url);
