#include "base/fd.h"
#include "base/message.h"
#include "base/path.h"
#include "base/text.h"
#include "base/units.h"
#include "tests/unit/unit.h"

#include <sys/socket.h>

TEST(sizes_take_the_usual_spellings)
{
	static const char *const two_gigabytes[] = {"2g",   "2G",    "2GiB",
	                                            "2 GB", "2048m", "2147483648"};
	static const char *const wrong[] = {"",    "g",   "-1g",  "1x",
	                                    "1g1", "1e3", "0x10", "99999999999t"};
	uint64_t bytes;
	for (size_t i = 0; i < COUNT_OF(two_gigabytes); i++) {
		assert_true(units_parse_size(two_gigabytes[i], &bytes));
		assert_int_equal(bytes, 2 * GIB);
	}
	for (size_t i = 0; i < COUNT_OF(wrong); i++)
		assert_false(units_parse_size(wrong[i], &bytes));
}

TEST(times_take_the_usual_spellings)
{
	static const char *const ninety_minutes[] = {"1h30m", "90m", "5400", "1.5H", "90 minutes"};
	static const char *const wrong[] = {"", "s", "-1s", "5 parsecs", "inf"};
	uint64_t milliseconds;
	for (size_t i = 0; i < COUNT_OF(ninety_minutes); i++) {
		assert_true(units_parse_time(ninety_minutes[i], &milliseconds));
		assert_int_equal(milliseconds, 5400000);
	}
	for (size_t i = 0; i < COUNT_OF(wrong); i++)
		assert_false(units_parse_time(wrong[i], &milliseconds));
}

TEST(paths_compare_by_component)
{
	assert_made(path_normalise("/a/b", "../c//./d/"), "/a/c/d");
	assert_made(path_normalise("/", "../../x"), "/x");
	assert_string_equal(path_within("/a/b", "/a"), "b");
	assert_string_equal(path_within("/a", "/"), "a");
	assert_null(path_within("/ab", "/a"));
}

TEST(escaped_text_cannot_drive_a_terminal)
{
	assert_made(text_escape("é\x1b[2J\n\xff"), "é\\x1b[2J\\x0a\\xff");
	assert_made(text_escape((char[]){(char)0xe2, (char)0x80, (char)0xae, 0x78, 0}), "\\u202ex");
}

TEST(json_is_strict)
{
	static const char *const wrong[] = {"{\"a\":1,\"a\":2}", "[1,]", "1 2", "\"\\u0000\"",
	                                    "{'a':1}"};
	struct error err;
	AUTO_JSON cJSON *value = NULL;
	for (size_t i = 0; i < COUNT_OF(wrong); i++)
		assert_int_equal(json_parse(wrong[i], &value, &err), -EINVAL);
	assert_int_equal(json_parse("{\"a\":{\"b\":2},\"A\":3}", &value, &err), 0);
	assert_int_equal(json_count(value, "a.b"), 2);
	assert_int_equal(json_count(value, "A"), 3);
}

TEST(a_message_is_whole_or_refused)
{
	struct error err;
	struct message message;
	int pair[2];
	assert_int_equal(message_pair(pair, &err), 0);
	AUTO_CLOSE int ours = pair[0];
	AUTO_CLOSE int theirs = pair[1];
	assert_int_equal(message_post(theirs, MESSAGE_FAILED, 7, "text"), 0);
	assert_int_equal(message_receive(ours, &message, NULL, 0), 1);
	assert_int_equal(message.number[0], 7);
	assert_string_equal(message.text, "text");
	assert_int_equal(message_send(theirs, &message, theirs), 0);
	assert_int_equal(message_receive(ours, &message, NULL, 0), -EBADMSG);
	assert_int_equal(send(theirs, "x", 1, 0), 1);
	assert_int_equal(message_receive(ours, &message, NULL, 0), -EBADMSG);
}

RUN_TESTS(CASE(sizes_take_the_usual_spellings), CASE(times_take_the_usual_spellings),
          CASE(paths_compare_by_component), CASE(escaped_text_cannot_drive_a_terminal),
          CASE(json_is_strict), CASE(a_message_is_whole_or_refused))
