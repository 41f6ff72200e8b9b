#include "supervisor/rootless/subordinates.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

/* Where useradd starts. */
enum { FIRST_SUBORDINATE = 100000 };

struct range {
	uint64_t first, count;
};

struct ranges {
	struct range *items;
	size_t count;
};

/* The ranges of `account`, or with NULL all of them. A line may name an account by its uid. */
static struct ranges read_ranges(const char *text, const struct passwd *account)
{
	struct ranges ranges = {0};
	AUTO_FREE char *number = mem_format("%u", account ? account->pw_uid : 0);
	AUTO_LIST struct list lines = list_split(text, "\r\n");
	EACH (line, lines) {
		AUTO_LIST struct list fields = list_split(*line, ":");
		if (fields.count != 3 ||
		    (account && strcmp(fields.items[0], account->pw_name) != 0 &&
		     strcmp(fields.items[0], number) != 0))
			continue;
		ranges.items = mem_resize(ranges.items, ranges.count + 1, sizeof *ranges.items);
		ranges.items[ranges.count++] =
			(struct range){.first = strtoull(fields.items[1], NULL, 0) & UINT32_MAX,
		                       .count = strtoull(fields.items[2], NULL, 0) & UINT32_MAX};
	}
	return ranges;
}

static int by_first(const void *one, const void *other)
{
	uint64_t left = ((const struct range *)one)->first,
		 right = ((const struct range *)other)->first;
	return (left > right) - (left < right);
}

static struct ranges read_sorted(const char *text, const struct passwd *account)
{
	struct ranges ranges = read_ranges(text, account);
	if (ranges.count)
		qsort(ranges.items, ranges.count, sizeof *ranges.items, by_first);
	return ranges;
}

static void add_range(struct list *words, uint64_t inside, struct range outside)
{
	list_format(words, "%lu", inside);
	list_format(words, "%lu", outside.first);
	list_format(words, "%lu", outside.count);
}

/* The kernel maps no id twice, so what overlaps the last range, or holds `own`, is left out. */
bool subordinates_map(const char *text, const struct passwd *account, uid_t own, struct list *words)
{
	struct ranges ranges = read_sorted(text, account);
	uint64_t mapped = 0, unused = 1;
	add_range(words, 0, (struct range){.first = own, .count = 1});
	EACH (range, ranges) {
		uint64_t first = MAX(range->first, unused), end = range->first + range->count;
		if (first <= own && own < end)
			first = own + 1;
		if (first >= end || mapped == ROOTLESS_IDS)
			continue;
		uint64_t count = MIN(end - first, ROOTLESS_IDS - mapped);
		add_range(words, mapped + 1, (struct range){first, count});
		mapped += count;
		unused = end;
	}
	free(ranges.items);
	return mapped == ROOTLESS_IDS;
}

uint64_t subordinates_find_free(const char *text)
{
	struct ranges ranges = read_sorted(text, NULL);
	uint64_t first = FIRST_SUBORDINATE;
	EACH (range, ranges)
		if (range->first < first + ROOTLESS_IDS)
			first = MAX(first, range->first + range->count);
	free(ranges.items);
	return first;
}
