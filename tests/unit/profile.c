#include "supervisor/profile/profile.h"
#include "supervisor/plan/private.h"
#include "supervisor/profile/keys.h"
#include "tests/unit/unit.h"

static cJSON *canonical(const char *text)
{
	struct error err;
	AUTO_JSON cJSON *written = NULL;
	cJSON *read = NULL;

	assert_int_equal(json_parse(text, &written, &err), 0);
	assert_int_equal(setting_read_object(profile_keys, written, "/base", &read, &err), 0);
	return read;
}

TEST(the_canonical_form_reads_back_the_same)
{
	AUTO_JSON cJSON *first = canonical("{\"limits\":{\"memory\":\"1g\",\"time\":\"1500ms\"},"
	                                   "\"mounts\":[\"./a:/b/../c:ro\"],\"comment\":1}");
	AUTO_FREE char *text = json_format(first, false);
	assert_string_equal(text, "{\"limits\":{\"memory\":1073741824,\"time\":1.5},"
	                          "\"mounts\":[{\"to\":\"/c\",\"from\":\"/base/a\"}]}\n");
	AUTO_JSON cJSON *second = canonical(text);
	assert_true(cJSON_Compare(first, second, true));
}

static void assert_uses_are_stated(const struct setting *fields)
{
	for (const struct setting *key = fields; key->name; key++) {
		if (key->uses & SETTING_USES_BY_MEMBER)
			assert_uses_are_stated(key->fields);
		else if (!(key->uses & SETTING_USES_STATED))
			fail_msg("the row of %s needs USES", key->name);
	}
}

TEST(every_key_says_what_it_is_used_for)
{
	assert_uses_are_stated(profile_keys);
}

TEST(objects_merge_lists_add_and_the_command_replaces)
{
	AUTO_JSON cJSON *under = canonical("{\"command\":[\"a\"],\"pass_env\":[\"A\",\"B\"],"
	                                   "\"limits\":{\"pids\":1,\"cpus\":1}}");
	AUTO_JSON cJSON *over = canonical("{\"command\":[\"b\"],\"pass_env\":[\"C\"],"
	                                  "\"limits\":{\"pids\":2},\"env\":{\"A\":\"\"}}");
	profile_override(under, over);
	assert_made(json_format(under, false),
	            "{\"command\":[\"b\"],\"pass_env\":[\"B\",\"C\"],"
	            "\"limits\":{\"pids\":2,\"cpus\":1},\"env\":{\"A\":\"\"}}\n");
}

TEST(built_in_profiles_have_their_documented_limits)
{
	struct error err;
	AUTO_JSON cJSON *profile = NULL;
	assert_int_equal(profile_load("browser", &profile, &err), 0);
	assert_made(json_format(json_get(profile, "limits"), false),
	            "{\"memory\":2147483648,\"cpus\":1.5,\"pids\":1024,\"time\":300,\"grace\":2,"
	            "\"downloads\":20971520,\"shm\":536870912,\"transfer\":10737418240,\"log\":"
	            "10485760,\"debug\":268435456}\n");
}

TEST(private_places_are_told_from_their_neighbours)
{
	static const char *const refused[] = {"/u",        "/u/a", "/u/a/.local", "/x/.ssh/id",
	                                      "/s/t/runs", "/s",   "/etc/ssl",    "/home/b"};
	static const char *const allowed[] = {"/u/a/code", "/u/ab",    "/u/a/.local/share/uv",
	                                      "/s/tt",     "/x/.sshd", "/etc/ssl/certs",
	                                      "/running",  "/home/b/c"};
	struct error err;
	AUTO_LIST struct list homes = list_split("/u/a", " ");
	for (size_t i = 0; i < COUNT_OF(refused); i++) {
		assert_int_equal(private_check(refused[i], &homes, "/s/t", &err), -EPERM);
		assert_int_equal(private_check(allowed[i], &homes, "/s/t", &err), 0);
	}
}

RUN_TESTS(CASE(the_canonical_form_reads_back_the_same), CASE(every_key_says_what_it_is_used_for),
          CASE(objects_merge_lists_add_and_the_command_replaces),
          CASE(built_in_profiles_have_their_documented_limits),
          CASE(private_places_are_told_from_their_neighbours))
