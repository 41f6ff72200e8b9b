/* Covers: base/text.c base/units.c policy/glob.c */
#include "base/text.h"
#include "base/units.h"
#include "policy/glob.h"
#include "tests/fuzz/fuzz.h"

static bool is_harmless(const char *text, size_t size, bool keeps_lines)
{
	uint32_t code;
	for (size_t at = 0, length; at < size; at += length)
		if (!(length = text_character(text + at, size - at, &code)) ||
		    (text_is_control(code) &&
		     !(keeps_lines && code && code < ' ' && strchr("\t\r\n", (int)code))))
			return false;
	return true;
}

static void as_words(const char *text)
{
	uint64_t amount;
	const char *pattern;
	struct nearest nearest = {.wrong = text};
	text_offer(&nearest, "memory");
	if (units_parse_size(text, &amount))
		REQUIRE(*units_size_text(amount).text);
	if (units_parse_time(text, &amount))
		REQUIRE(*units_time_text(amount).text);
	units_parse_number(text, &(double){0});
	AUTO_FREE char *bare = text_trim(text);
	if (glob_check(bare, &pattern, IGNORED) == 0)
		glob_matches(pattern, "a/b/.c/report.pdf");
}

FUZZ(input)
{
	AUTO_FREE char *escaped = text_escape(buffer_text(input));
	AUTO_FREE char *repaired = text_repair(buffer_text(input), input->length);
	AUTO_BUFFER struct buffer held = {0};
	AUTO_BUFFER struct buffer defused = {0};
	REQUIRE(is_harmless(escaped, strlen(escaped), false));
	for (size_t at = 0; at < input->length; at++) {
		buffer_add(&held, input->data + at, 1);
		text_defuse(&held, at + 1 == input->length, &defused);
	}
	REQUIRE(is_harmless(buffer_text(&defused), defused.length, true));
	as_words(buffer_text(input));
	if (text_decode(input, IGNORED) == 0)
		REQUIRE(strlen(buffer_text(input)) == input->length);
}
