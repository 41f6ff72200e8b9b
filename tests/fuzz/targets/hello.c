/* Covers: gate/wire/hello.c */
#include "gate/wire/hello.h"
#include "tests/fuzz/fuzz.h"

FUZZ(input)
{
	AUTO_FREE void *bytes = fuzz_exact(input);
	AUTO(hello_free) struct hello whole = {0};
	AUTO(hello_free) struct hello pieces = {0};
	enum hello_status expected = hello_read(&whole, bytes, input->length),
			  status = HELLO_INCOMPLETE;
	for (size_t size = 0; size < input->length && status == HELLO_INCOMPLETE;) {
		size = size + fuzz_step(input) < input->length ? size + fuzz_step(input)
		                                               : input->length;
		status = hello_read(&pieces, bytes, size);
	}
	REQUIRE(status == expected &&
	        (status != HELLO_NAMED || hostname_equal(&whole.name, &pieces.name)));
}
