/* Covers: policy/rules/rule.c policy/rules/hostname.c policy/rules/address.c
 * policy/rules/requests.c policy/rules/url.c */
#include "policy/rules/address.h"
#include "policy/rules/requests.h"
#include "policy/rules/url.h"
#include "tests/fuzz/fuzz.h"

static void as_rule(const char *text)
{
	struct rule rule, again;
	if (rule_parse(text, &rule, IGNORED) < 0)
		return;
	AUTO_FREE char *canonical = rule_format(&rule);
	REQUIRE(rule_parse(canonical, &again, IGNORED) == 0 &&
	        hostname_equal(&rule.host, &again.host));
	REQUIRE(rule.scope == again.scope && rule.scheme == again.scheme &&
	        rule_port(&rule) == rule_port(&again));
	rule_check_allow(&rule, IGNORED);
	REQUIRE(hostname_is_within(rule.host.text, hostname_registrable(&rule.host)));
}

static void as_range(const char *text)
{
	struct address_range range;
	if (address_parse_range(text, &range, IGNORED) < 0)
		return;
	union address_socket socket = address_to_socket(&range.first, 1);
	struct address again = address_from_socket(&socket.any);
	REQUIRE(address_in_range(&again, &range));
	if (again.family == AF_INET)
		again = address_from_number(address_number(&again));
	REQUIRE(address_is_public(&again) == address_is_public(&range.first));
}

/* The line before is a request rule, and this one a target. */
static void as_request(const char *rule, const char *target)
{
	struct url url;
	AUTO_FREE char *canonical = NULL;
	AUTO_LIST struct list rules = {0};
	if (url_parse(target, &url))
		REQUIRE(url.path >= target && url.path <= target + strlen(target));
	AUTO_LIST struct list values = requests_form_values(target, strlen(target), "_method");
	requests_path_is_plain(target);
	REQUIRE(requests_judge(&rules, "GET", target) == REQUEST_DENY);
	if (requests_parse(rule, &canonical, IGNORED) < 0)
		return;
	list_add(&rules, canonical);
	list_add(&rules, "allow GET /open/*");
	requests_judge(&rules, "GET", target);
	requests_judge(&rules, REQUESTS_WEBSOCKET, target);
}

FUZZ(input)
{
	AUTO_LIST struct list lines = list_split(buffer_text(input), "\n");
	for (size_t i = 0; i < lines.count && i < 4; i++) {
		as_rule(lines.items[i]);
		as_range(lines.items[i]);
		as_request(lines.items[i ? i - 1 : 0], lines.items[i]);
	}
}
