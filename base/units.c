#include "base/units.h"

#include "base/list.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

/* Above this a double, and so a JSON number, no longer holds every integer. */
#define MAX_EXACT 9007199254740992.0

struct unit {
	const char *spellings;
	double factor;
};

static const struct unit size_units[] = {
	{"b byte bytes", 1},     {"k kb ki kib", 0x1p10}, {"m mb mi mib", 0x1p20},
	{"g gb gi gib", 0x1p30}, {"t tb ti tib", 0x1p40}, {0},
};

static const struct unit time_units[] = {
	{"ms msec millisecond milliseconds", 1},
	{"s sec secs second seconds", 1e3},
	{"m min mins minute minutes", 60e3},
	{"h hr hrs hour hours", 3600e3},
	{"d day days", 86400e3},
	{"w week weeks", 604800e3},
	{0},
};

static void skip_spaces(const char **text)
{
	while (isspace((unsigned char)**text))
		++*text;
}

static bool take_number(const char **text, double *number)
{
	double digits = 0, divisor = 1;
	int count = 0;
	skip_spaces(text);
	for (; isdigit((unsigned char)**text); ++*text, count++)
		digits = digits * 10 + (**text - '0');
	if (**text == '.')
		for (++*text; isdigit((unsigned char)**text); ++*text, count++) {
			digits = digits * 10 + (**text - '0');
			divisor *= 10;
		}
	skip_spaces(text);
	*number = digits / divisor;
	return count > 0 && count < 30;
}

/* Reads a number and its unit, and returns their product or -1. */
static double take_amount(const char **text, const struct unit *units)
{
	double number;
	char name[16] = "";
	if (!take_number(text, &number))
		return -1;
	for (size_t i = 0; isalpha((unsigned char)**text) && i < sizeof name - 1; ++*text)
		name[i++] = (char)tolower((unsigned char)**text);
	skip_spaces(text);
	for (; units->spellings; units++) {
		AUTO_LIST struct list spellings = list_split(units->spellings, " ");
		if (list_has(&spellings, name))
			return number * units->factor;
	}
	return -1;
}

static bool store(double value, uint64_t *out)
{
	if (value < 0 || value > MAX_EXACT)
		return false;
	*out = (uint64_t)value;
	*out += value - (double)*out >= 0.5;
	return true;
}

bool units_parse_number(const char *text, double *number)
{
	double value;
	if (!take_number(&text, &value) || *text)
		return false;
	*number = value;
	return true;
}

bool units_parse_size(const char *text, uint64_t *bytes)
{
	double value;
	if (units_parse_number(text, &value))
		return store(value, bytes);
	value = take_amount(&text, size_units);
	return !*text && store(value, bytes);
}

bool units_parse_time(const char *text, uint64_t *milliseconds)
{
	double total = 0;
	if (units_parse_number(text, &total))
		return store(total * 1000, milliseconds);
	do {
		double part = take_amount(&text, time_units);
		if (part < 0)
			return false;
		total += part;
	} while (*text);
	return store(total, milliseconds);
}

struct units_text units_size_text(uint64_t bytes)
{
	static const char *const names[] = {"B", "KB", "MB", "GB", "TB"};
	struct units_text out;
	double value = (double)bytes;
	size_t unit = 0;
	for (; value >= 1024 && unit + 1 < COUNT_OF(names); unit++)
		value /= 1024;
	snprintf(out.text, sizeof out.text, "%.*g %s", value < 1000 ? 3 : 6, value, names[unit]);
	return out;
}

struct units_text units_time_text(uint64_t milliseconds)
{
	struct units_text out;
	uint64_t seconds = milliseconds / 1000, minutes = seconds / 60;
	if (!seconds)
		snprintf(out.text, sizeof out.text, "%" PRIu64 "ms", milliseconds);
	else if (!minutes)
		snprintf(out.text, sizeof out.text, "%.3gs", (double)milliseconds / 1000);
	else if (minutes < 60)
		snprintf(out.text, sizeof out.text, seconds % 60 ? "%um%us" : "%um%.0u",
		         (unsigned)minutes, (unsigned)(seconds % 60));
	else
		snprintf(out.text, sizeof out.text, minutes % 60 ? "%uh%um" : "%uh%.0u",
		         (unsigned)(minutes / 60), (unsigned)(minutes % 60));
	return out;
}
