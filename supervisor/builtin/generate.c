/* Runs during the build: `generate VALIDATOR QEMU_POLICY PROFILE... -- POLICY...` prints
 * builtin.h's data. */
#include "base/file.h"
#include "base/json.h"
#include "base/path.h"
#include "base/units.h"
#include "sandbox/seccomp/compile.h"

#include <stdio.h>
#include <string.h>

static void print_name(const char *path)
{
	const char *name = path_name(path);
	printf("\t{\"%.*s\", ", (int)strcspn(name, "."), name);
}

static int print_text(const char *path, struct error *err)
{
	AUTO_BUFFER struct buffer text = {0};
	TRY(file_read_text(path, MIB, &text, err));
	putchar('"');
	for (size_t i = 0; i < text.length; i++)
		printf("\\%03o", (unsigned char)text.data[i]);
	putchar('"');
	return 0;
}

static int print_profile(const char *path, struct error *err)
{
	print_name(path);
	TRY(print_text(path, err));
	puts("},");
	return 0;
}

static int print_filter(const char *path, const char *end, struct error *err)
{
	AUTO_FILTER struct filter filter = {0};
	TRY(compile_policy_file(path, &filter, err));
	print_name(path);
	puts("(const struct sock_filter[]){");
	for (const struct sock_filter *at = filter.code; at < filter.code + filter.length; at++)
		printf("\t\t{%u, %u, %u, %u},\n", at->code, at->jt, at->jf, at->k);
	printf("\t}, %zu}%s\n", filter.length, end);
	return 0;
}

static int print_tables(char **paths, struct error *err)
{
	puts("#include \"supervisor/builtin/builtin.h\"\n");
	puts("const char builtin_validator[] =");
	TRY(print_text(*paths++, err));
	puts(";\n\nconst struct builtin_filter builtin_qemu_filter =");
	TRY(print_filter(*paths++, ";", err));
	puts("\nconst struct builtin_profile builtin_profiles[] = {");
	for (; *paths && strcmp(*paths, "--") != 0; paths++)
		TRY(print_profile(*paths, err));
	puts("\t{0},\n};\n\nconst struct builtin_filter builtin_filters[] = {");
	while (*paths && *++paths)
		TRY(print_filter(*paths, ",", err));
	puts("\t{0},\n};");
	return fflush(stdout) == 0 ? 0 : error_system(err, "cannot write");
}

int main(int argc, char **argv)
{
	struct error err;
	json_setup();
	if (argc > 2 && print_tables(argv + 1, &err) < 0) {
		fprintf(stderr, "generate: %s\n", err.text);
		return 1;
	}
	return 0;
}
