/* `paddock-pruner STATE_DIR BYTES` removes the oldest records until the rest fit. The monitor runs
 * it after a run has ended, whenever supervisor/common/tally.h says that it is time. */
#include "base/json.h"
#include "supervisor/record/parser.h"
#include "supervisor/record/prune.h"

#include <stdlib.h>

int main(int argc, char **argv)
{
	struct error err;
	json_setup();
	int result = argc == 3
	                     ? prune_records(argv[1], UINT64_MAX, strtoull(argv[2], NULL, 10), &err)
	                     : -1;
	parser_stop();
	return result < 0 ? EXIT_REFUSED : 0;
}
