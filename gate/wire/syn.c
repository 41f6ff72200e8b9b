#include "gate/wire/syn.h"

#include "base/reader.h"

#include <netinet/in.h>

bool syn_read(const void *packet, size_t size, struct syn *syn)
{
	struct reader input = reader_of(packet, size);
	size_t words = reader_number(&input, 1) & 0xf;
	reader_take(&input, 11);
	syn->from = reader_number(&input, 4);
	syn->to = reader_number(&input, 4);
	reader_take(&input, words < 5 ? SIZE_MAX : (words - 5) * 4);
	syn->from_port = (uint16_t)reader_number(&input, 2);
	syn->to_port = (uint16_t)reader_number(&input, 2);
	syn->sequence = reader_number(&input, 4);
	return !input.failed;
}

struct tcphdr syn_reset(const struct syn *syn)
{
	struct tcphdr reset = {.th_sport = htons(syn->to_port),
	                       .th_dport = htons(syn->from_port),
	                       .th_ack = htonl(syn->sequence + 1),
	                       .th_off = sizeof reset / 4,
	                       .th_flags = TH_RST | TH_ACK};
	/* The checksum also covers a pseudo-header: both addresses, the protocol and the length. */
	uint64_t sum = (uint64_t)syn->from + syn->to + IPPROTO_TCP + sizeof reset;
	for (struct reader words = reader_of(&reset, sizeof reset); words.left;)
		sum += reader_number(&words, 2);
	while (sum >> 16)
		sum = (sum >> 16) + (sum & UINT16_MAX);
	reset.th_sum = htons((uint16_t)~sum);
	return reset;
}
