/* Runs a fuzz target on each named file, where there is no libFuzzer. */
#include "base/file.h"
#include "tests/fuzz/fuzz.h"

#include <fcntl.h>

int main(int argc, char **argv)
{
	for (int i = 1; i < argc; i++) {
		AUTO_BUFFER struct buffer input = {0};
		REQUIRE(file_read(AT_FDCWD, argv[i], SIZE_MAX - 1, &input) == 0);
		LLVMFuzzerTestOneInput((const uint8_t *)buffer_text(&input), input.length);
	}
	printf("replayed %d\n", argc - 1);
	return 0;
}
