/* Parses the SYN that opens a TCP connection over IPv4, and makes the reset that refuses it. */
#pragma once

#include <netinet/tcp.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* All fields are in host byte order. */
struct syn {
	uint32_t from, to;
	uint16_t from_port, to_port;
	uint32_t sequence;
};

/* `packet` starts with the IP header. */
bool syn_read(const void *packet, size_t size, struct syn *syn);

struct tcphdr syn_reset(const struct syn *syn);
