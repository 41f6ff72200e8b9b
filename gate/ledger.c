#include "gate/ledger.h"

#include "helpers/common/report.h"

#include <stdio.h>
#include <string.h>

struct ledger_line {
	struct ledger_line *previous;
	unsigned number;
	uint16_t port;
	enum denial_reason denial;
	unsigned scheme;
	uint64_t count;
	uint64_t bytes[2];
};

struct ledger_key {
	char text[HOSTNAME_MAX_LENGTH + 16];
};

static struct ledger_key key_of(const char *host, uint16_t port, enum denial_reason denial)
{
	struct ledger_key key;
	snprintf(key.text, sizeof key.text, "%u,%u %s", denial, port, host);
	return key;
}

static void report(struct ledger *ledger, const struct ledger_line *line)
{
	struct message message = {GATE_TRAFFIC,
	                          {[TRAFFIC_LINE] = line->number,
	                           [TRAFFIC_PORT] = line->port,
	                           [TRAFFIC_DENIAL] = line->denial,
	                           [TRAFFIC_SCHEME] = line->scheme,
	                           [TRAFFIC_COUNT] = (int64_t)line->count,
	                           [TRAFFIC_BYTES_OUT] = (int64_t)line->bytes[TOWARDS_SITE],
	                           [TRAFFIC_BYTES_IN] = (int64_t)line->bytes[TOWARDS_PAYLOAD]}};
	AUTO_FREE char *host = redact_text(&ledger->redactor, strchr(table_key(line), ' ') + 1);
	snprintf(message.text, sizeof message.text, "%s", host);
	report_message(&message);
}

static struct ledger_line *count_in_line(struct ledger *ledger, const char *host, uint16_t port,
                                         enum denial_reason denial, unsigned scheme)
{
	unsigned *lines = denial ? &ledger->blocked_lines : &ledger->allowed_lines;
	struct ledger_key key = key_of(host, port, denial);
	if (*lines >= (denial ? GATE_MAX_BLOCKED_LINES : GATE_MAX_ALLOWED_LINES) &&
	    !table_find(&ledger->lines, key.text)) {
		port = 0;
		key = key_of(GATE_OTHER_HOSTS, port, denial);
	}
	struct ledger_line *line = table_obtain(&ledger->lines, key.text, sizeof *line);
	if (line->count++)
		return line;
	*line = (struct ledger_line){.previous = ledger->last,
	                             .number = (unsigned)ledger->lines.count - 1,
	                             .port = port,
	                             .denial = denial,
	                             .scheme = scheme,
	                             .count = 1};
	ledger->last = line;
	++*lines;
	report(ledger, line);
	return line;
}

struct meter ledger_connect(struct ledger *ledger, const struct target *target)
{
	return (struct meter){
		&ledger->allowance,
		count_in_line(ledger, target->host.text, target->port, DENIAL_NONE, 0)->bytes};
}

void ledger_note_scheme(struct ledger *ledger, const struct target *target, unsigned scheme)
{
	struct ledger_line *line = table_find(
		&ledger->lines, key_of(target->host.text, target->port, DENIAL_NONE).text);
	if (line)
		line->scheme |= scheme;
}

void ledger_refuse(struct ledger *ledger, const struct target *target, enum denial_reason denial,
                   unsigned scheme)
{
	bool known = target && *target->host.text;
	count_in_line(ledger, known ? target->host.text : GATE_UNKNOWN_HOST,
	              target ? target->port : 0, denial, scheme);
}

bool ledger_has(const struct ledger *ledger, const struct target *target, enum denial_reason denial)
{
	return table_find(&ledger->lines, key_of(target->host.text, target->port, denial).text);
}

void ledger_hit_limit(struct ledger *ledger, enum gate_limit limit)
{
	if (!ledger->reported[limit])
		report_message(&(struct message){GATE_LIMIT, {limit}});
	ledger->reported[limit] = true;
}

void ledger_close(struct ledger *ledger)
{
	for (const struct ledger_line *line = ledger->last; line; line = line->previous)
		report(ledger, line);
}
