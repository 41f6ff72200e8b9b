#include "policy/redact/redact.h"
#include "tests/unit/unit.h"

#define GONE REDACT_MARK

static const char *const cases[][2] = {
	{"key sk-proj-AbC123_xyz789.", "key " GONE "."},
	{"task-force-members and sk-learn", NULL},
	{"\"a\\nsk-0123456789abcdef\"", "\"a\\n" GONE "\""},
	{"Authorization: Bearer eyJh.eyJz.c2ln\r\n", "Authorization: Bearer " GONE "\r\n"},
	{"the bearer certificate", NULL},
	{"DB_PASSWORD=p&ss,w0rd next", "DB_PASSWORD=" GONE " next"},
	{"/?password=abc&user=me", "/?password=" GONE "&user=me"},
	{"login --password hunter2 -v", "login --password " GONE " -v"},
	{"Password = 'two words';", "Password = '" GONE "';"},
	{"{\"password\": \"a\\\"b\", \"passwd\": 1234, \"passphrase\": null}",
         "{\"password\": \"" GONE "\", \"passwd\": \"" GONE "\", \"passphrase\": null}"},
	{"\"{\\\"password\\\":\\\"a\\\\\\\"b\\\"}\"", "\"{\\\"password\\\":\\\"" GONE "\\\"}\""},
	{"{\"ask\":\"Your password:\",\"b\":\"password=x\\ny\"}",
         "{\"ask\":\"Your password:\",\"b\":\"password=" GONE "\\ny\"}"},
	{"Password: \nif password == x", NULL},
	{"cat: /etc/passwd: Permission denied", NULL},
	{"/etc/app/passwd: hunter2", "/etc/app/passwd: " GONE},
	{"paid with 4111 1111 1111 1111 12/30", "paid with " GONE " 12/30"},
	{"amex 3782-822463-10005.", "amex " GONE "."},
	{"{\"a\":5555555555554444,\"b\":\"x, 5555555555554444\"}",
         "{\"a\":\"" GONE "\",\"b\":\"x, " GONE "\"}"},
	{"4111111111111112 1735084800000007 0.4111111111111111 x4111111111111111", NULL},
	{"100% \xff\xfe %s", NULL},
	{"<open sesame><open%20sesame>", "<" GONE "><" GONE ">"},
	{"open sesame seeds", GONE},
	{"open open sesam", NULL},
	{"id ACME-12345, ACME-", "id " GONE ", ACME-"},
};

static void load(struct redactor *redactor)
{
	struct error err;
	AUTO_JSON cJSON *settings = cJSON_Parse(
		"{\"values\":[\"open sesame\",\"sesame seeds\"],\"patterns\":[\"ACME-\\\\d+\"]}");
	assert_int_equal(redactor_load(redactor, settings, &err), 0);
}

/* Feeds `first` bytes, and then the rest in pieces of `step`. */
static char *in_pieces(struct redactor *redactor, const char *text, size_t first, size_t step)
{
	AUTO(redact_stream_free) struct redact_stream stream = {redactor};
	struct buffer out = {0};
	for (size_t at = 0, size = strlen(text), piece = first; at < size;
	     at += piece, piece = step)
		redact_feed(&stream, text + at, piece < size - at ? piece : size - at, false, &out);
	redact_feed(&stream, "", 0, true, &out);
	return buffer_take(&out);
}

TEST(each_case_is_the_same_wherever_it_is_split)
{
	AUTO_REDACTOR struct redactor redactor = {0};
	load(&redactor);
	for (size_t i = 0; i < COUNT_OF(cases); i++)
		for (size_t split = 0; split <= strlen(cases[i][0]); split++) {
			const char *expected = cases[i][1] ? cases[i][1] : cases[i][0];
			assert_made(in_pieces(&redactor, cases[i][0], split, SIZE_MAX / 2),
			            expected);
			assert_made(in_pieces(&redactor, cases[i][0], split, 1), expected);
		}
}

TEST(seeded_mixtures_are_the_same_in_any_pieces)
{
	AUTO_REDACTOR struct redactor redactor = {0};
	load(&redactor);
	unsigned seed = 1;
	for (int round = 0; round < 300; round++) {
		AUTO_BUFFER struct buffer text = {0};
		for (int part = 0; part < 40; part++) {
			const char *sample = cases[(size_t)rand_r(&seed) % COUNT_OF(cases)][0];
			buffer_add_text(
				&text, sample + (rand_r(&seed) % 3
			                                 ? 0
			                                 : (size_t)rand_r(&seed) % strlen(sample)));
			buffer_add(&text, &" \n"[rand_r(&seed) % 2], (size_t)rand_r(&seed) % 2);
		}
		AUTO_FREE char *whole = in_pieces(&redactor, text.data, text.length, 1);
		assert_null(strstr(whole, "open sesame"));
		for (size_t step = 1; step < 400; step = step * 2 + 1)
			assert_made(in_pieces(&redactor, text.data, step, step), whole);
	}
}

TEST(only_what_could_begin_a_secret_is_held_back)
{
	static const char *const prompts[][2] = {
		{"Password: ", "Password: "}, {"Go on? [y/n] ", "Go on? [y/n] "},
		{"in 2026", "in 2026"},       {"key sk-12", "key "},
		{"say open se", "say "},      {"card 4111 11", "card "}};
	AUTO_REDACTOR struct redactor redactor = {0};
	load(&redactor);
	for (size_t i = 0; i < COUNT_OF(prompts); i++) {
		AUTO(redact_stream_free) struct redact_stream stream = {&redactor};
		AUTO_BUFFER struct buffer out = {0};
		redact_feed(&stream, prompts[i][0], strlen(prompts[i][0]), false, &out);
		assert_string_equal(buffer_text(&out), prompts[i][1]);
	}
}

TEST(an_endless_token_is_not_kept_in_memory)
{
	AUTO_REDACTOR struct redactor redactor = {0};
	AUTO(redact_stream_free) struct redact_stream stream = {&redactor};
	AUTO_BUFFER struct buffer out = {0};
	load(&redactor);
	char piece[4096];
	for (size_t i = 0; i < sizeof piece; i++)
		piece[i] = "sk-"[i % 4 % 3];
	for (int i = 0; i < 200; i++) {
		redact_feed(&stream, i ? piece : "sk-", i ? sizeof piece : 3, false, &out);
		assert_true(stream.text.length < 200000);
	}
}

TEST(values_are_redacted_in_place)
{
	AUTO_REDACTOR struct redactor redactor = {0};
	load(&redactor);
	AUTO_JSON cJSON *value = cJSON_Parse(
		"{\"open "
		"sesame\":[\"--password\",\"x\",\"y\"],\"Password\":1,\"n\":4111111111111111}");
	redact_json(&redactor, value);
	assert_made(json_format(value, false),
	            "{\"" GONE "\":[\"--password\",\"" GONE "\",\"y\"],\"Password\":\"" GONE
	            "\",\"n\":\"" GONE "\"}\n");
}

RUN_TESTS(CASE(each_case_is_the_same_wherever_it_is_split),
          CASE(seeded_mixtures_are_the_same_in_any_pieces),
          CASE(only_what_could_begin_a_secret_is_held_back),
          CASE(an_endless_token_is_not_kept_in_memory), CASE(values_are_redacted_in_place))
