#include "policy/rules/url.h"

#include <string.h>

bool url_parse(const char *text, struct url *url)
{
	*url = (struct url){.path = text};
	if (strchr(text, '#'))
		return false;
	if (text[0] == '/' || strcmp(text, "*") == 0)
		return true;
	bool tls = strncasecmp(text, "https://", strlen("https://")) == 0;
	if (!tls && strncasecmp(text, "http://", strlen("http://")) != 0)
		return false;
	const char *authority = strstr(text, "//") + 2;
	size_t length = strcspn(authority, "/?");
	url->scheme = tls ? SCHEME_TLS : SCHEME_HTTP;
	url->path = authority + length;
	return hostname_parse_target(authority, length, tls ? PORT_TLS : PORT_HTTP, &url->target);
}
