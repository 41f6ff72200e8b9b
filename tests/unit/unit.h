#pragma once

#include "base/json.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#define TEST(name) static void name(__attribute__((unused)) void **state)
#define CASE cmocka_unit_test

#define RUN_TESTS(...) \
	int main(void) \
	{ \
		const struct CMUnitTest tests[] = {__VA_ARGS__}; \
		json_setup(); \
		return cmocka_run_group_tests(tests, NULL, NULL); \
	}

/* Compares and frees `owned`. */
#define assert_made(owned, expected) \
	do { \
		AUTO_FREE char *made = (owned); \
		assert_string_equal(made, expected); \
	} while (0)

#define assert_contains(text, part) \
	do { \
		if (!strstr(text, part)) \
			fail_msg("\"%s\" lacks \"%s\"", text, part); \
	} while (0)
