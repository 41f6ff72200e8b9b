
#include "policy/rules/ruleset.h"
#include "tests/unit/unit.h"

static bool is_public(const char *text)
{
	struct address address;
	assert_true(address_parse(text, &address));
	return address_is_public(&address);
}

TEST(special_addresses_are_told_from_their_neighbours)
{
	AUTO_LIST struct list refused = list_split(
		"0.0.0.0 10.255.255.255 100.64.0.0 100.100.100.200 127.0.0.1 168.63.129.16 "
		"169.254.169.254 "
		"172.16.0.0 172.31.255.255 192.0.0.192 192.168.0.1 198.19.255.255 224.0.0.1 "
		"255.255.255.255 "
		":: ::1 ::ffff:8.8.8.8 ::8.8.8.8 64:ff9b::808:808 64:ff9b:1::1 2002:808:808:: "
		"2001:0:4136:e378::1 fd00:ec2::254 fe80::1 fec0::1 ff02::1",
		" ");
	AUTO_LIST struct list allowed = list_split(
		"1.0.0.0 9.255.255.255 11.0.0.0 100.63.255.255 100.128.0.0 172.15.255.255 "
		"172.32.0.0 "
		"198.17.255.255 198.20.0.0 223.255.255.255 2001:200::1 2003::1 2606:4700::1",
		" ");
	for (size_t i = 0; i < refused.count; i++)
		assert_false(is_public(refused.items[i]));
	for (size_t i = 0; i < allowed.count; i++)
		assert_true(is_public(allowed.items[i]));
}

TEST(a_host_has_one_spelling)
{
	static const char *const wrong[] = {
		"",      ".",     "a..b",       "a.b..", "-a",        "a b",        "a/b",
		"[a.b]", "127.1", "0x7f000001", "a.0x",  "010.0.0.1", "fe80::1%lo", "é.test"};
	struct hostname host;
	for (size_t i = 0; i < COUNT_OF(wrong); i++)
		assert_false(hostname_parse(wrong[i], strlen(wrong[i]), &host));
	assert_false(hostname_parse("a\0b", 3, &host));
	assert_true(hostname_parse("A_b.1x.", 7, &host));
	assert_string_equal(host.text, "a_b.1x");
	assert_true(hostname_parse("[0:0::A]", 8, &host));
	assert_string_equal(host.text, "[::a]");
}

TEST(a_rule_reads_back_from_its_shortest_spelling)
{
	static const char *const pairs[][2] = {{" Example.com. ", "example.com"},
	                                       {"HTTPS://*.example.com/", "https://*.example.com"},
	                                       {"ws://.a.test:80", "http://.a.test"},
	                                       {"https://a.test:8443", "a.test:8443"},
	                                       {"tcp://[::1]:5432", "tcp://[::1]:5432"},
	                                       {".straße.test", ".xn--strae-oqa.test"}};
	struct error err;
	struct rule rule;
	for (size_t i = 0; i < COUNT_OF(pairs); i++)
		for (size_t form = 0; form < 2; form++) {
			assert_int_equal(rule_parse(pairs[i][form], &rule, &err), 0);
			assert_made(rule_format(&rule), pairs[i][1]);
		}
}

static unsigned schemes(const struct ruleset *rules, const char *text)
{
	struct target target;
	assert_true(hostname_parse_target(text, strlen(text), 0, &target));
	return ruleset_judge(rules, &target.host, target.port).schemes;
}

TEST(a_denial_wins_on_the_ports_that_it_names)
{
	struct error err;
	AUTO_JSON cJSON *network = cJSON_Parse("{\"allow\":[\"http://.a.test\",\"tcp://"
	                                       "x.a.test:80\",\"y.b.test\"],\"allow_public\":true,"
	                                       "\"deny\":[\"*.b.test\",\"http://z.a.test\"]}");
	AUTO(ruleset_free) struct ruleset rules = {0};
	assert_int_equal(ruleset_load(&rules, network, &err), 0);
	assert_int_equal(schemes(&rules, "x.a.test:80"), SCHEME_HTTP | SCHEME_TCP);
	assert_int_equal(schemes(&rules, "z.a.test:80"), 0);
	assert_int_equal(schemes(&rules, "z.a.test:443"), SCHEME_TLS);
	assert_int_equal(schemes(&rules, "b.test:443"), SCHEME_TLS);
	assert_int_equal(schemes(&rules, "y.b.test"), 0);
	assert_int_equal(schemes(&rules, "8.8.8.8:443"), 0);
	assert_int_equal(schemes(&rules, "intranet:443"), 0);
}

RUN_TESTS(CASE(special_addresses_are_told_from_their_neighbours), CASE(a_host_has_one_spelling),
          CASE(a_rule_reads_back_from_its_shortest_spelling),
          CASE(a_denial_wins_on_the_ports_that_it_names))
