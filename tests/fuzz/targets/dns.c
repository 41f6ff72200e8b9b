/* Covers: gate/wire/dns.c gate/wire/syn.c base/reader.c */
#include "gate/wire/dns.h"
#include "gate/wire/syn.h"
#include "tests/fuzz/fuzz.h"

FUZZ(input)
{
	AUTO_FREE void *bytes = fuzz_exact(input);
	struct dns_query query;
	struct syn syn;
	uint8_t answer[DNS_MAX_ANSWER_SIZE];
	enum dns_code code = dns_read_query(bytes, input->length, &query);
	size_t size = dns_write_answer(&query, code, code == DNS_OK ? 1 : 0, answer);
	REQUIRE(size <= sizeof answer && (!size || memcmp(answer, bytes, 2) == 0));
	if (code == DNS_OK) {
		struct hostname again;
		REQUIRE(hostname_parse(query.name.text, strlen(query.name.text), &again) &&
		        hostname_equal(&again, &query.name));
	}
	if (syn_read(bytes, input->length, &syn))
		REQUIRE(syn_reset(&syn).th_flags & TH_RST);
}
