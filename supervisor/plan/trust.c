#include "supervisor/plan/trust.h"

#include "base/file.h"
#include "base/units.h"

#include <fcntl.h>
#include <string.h>

#define BEGIN "-----BEGIN CERTIFICATE-----"
#define END "-----END CERTIFICATE-----"
#define BUNDLE "/etc/ssl/certs/ca-certificates.crt"
#define ADDED "/etc/paddock/ca.pem"

static const char *const bundles[] = {BUNDLE, "/etc/pki/tls/certs/ca-bundle.crt"};

static const char *const bundle_variables[] = {"SSL_CERT_FILE", "REQUESTS_CA_BUNDLE",
                                               "CURL_CA_BUNDLE"};

static const char *const browser_policies[] = {
	"/etc/chromium/policies/managed/paddock.json",
	"/etc/opt/chrome/policies/managed/paddock.json",
	"/etc/opt/chrome_for_testing/policies/managed/paddock.json",
};

/* The base64 of each certificate, with `separator` between its lines. */
static struct list bodies_of(const char *pem, const char *separator)
{
	struct list bodies = {0};
	for (const char *begin, *end; (begin = strstr(pem, BEGIN)) && (end = strstr(begin, END));
	     pem = end) {
		begin += strlen(BEGIN);
		AUTO_FREE char *text = mem_strndup(begin, end > begin ? (size_t)(end - begin) : 0);
		AUTO_LIST struct list lines = list_split(text, " \t\r\n");
		AUTO_FREE char *body = list_join(&lines, separator);
		list_add(&bodies, body);
	}
	return bodies;
}

int trust_read(const char *path, char **certificates, struct error *err)
{
	static const char base64[] =
		"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/=\n";
	AUTO_BUFFER struct buffer text = {0};
	AUTO_BUFFER struct buffer out = {0};
	if (file_read_text(path, MIB, &text, err) < 0)
		return err->code == EINVAL
		               ? error_remedy(err,
		                              "it must be PEM; `openssl x509 -inform der` converts")
		               : error_result(err);
	AUTO_LIST struct list bodies = bodies_of(buffer_text(&text), "\n");
	if (!bodies.count)
		return error_invalid(err, "%s has no " BEGIN " line; it must be PEM", path);
	for (size_t i = 0; i < bodies.count; i++) {
		if (strncmp(bodies.items[i], "MI", 2) != 0 ||
		    bodies.items[i][strspn(bodies.items[i], base64)])
			return error_invalid(err, "certificate %zu in %s is damaged", i + 1, path);
		buffer_format(&out, BEGIN "\n%s\n" END "\n", bodies.items[i]);
	}
	*certificates = buffer_take(&out);
	return 0;
}

int trust_bundle(const char *added, char **text, const char **path, struct error *err)
{
	AUTO_BUFFER struct buffer bundle = {0};
	size_t found = 0;
	for (; found < COUNT_OF(bundles) &&
	       file_read(AT_FDCWD, bundles[found], 16 * MIB, &bundle) < 0;
	     found++)
		if (errno != ENOENT)
			return error_system(err, "cannot read %s", bundles[found]);
	*path = found < COUNT_OF(bundles) ? bundles[found] : BUNDLE;
	buffer_format(&bundle, "\n%s", added);
	*text = buffer_take(&bundle);
	return 0;
}

static int add_to_bundle(struct plan *plan, const char *added, struct error *err)
{
	const char *path = NULL;
	AUTO_FREE char *bundle = NULL;
	TRY(trust_bundle(added, &bundle, &path, err));
	root_add(&plan->root, ROOT_FILE, path, bundle);
	for (size_t i = 0; i < COUNT_OF(bundle_variables); i++)
		if (!plan_variable(plan, bundle_variables[i]))
			plan_set_variable(plan, bundle_variables[i], path);
	return 0;
}

static void add_to_browsers(struct plan *plan, const char *added)
{
	AUTO_LIST struct list bodies = bodies_of(added, "");
	AUTO_JSON cJSON *policy = cJSON_CreateObject();
	json_set(policy, "CACertificates", json_new_strings(&bodies));
	AUTO_FREE char *text = json_format(policy, false);
	for (size_t i = 0; i < COUNT_OF(browser_policies) && bodies.count; i++)
		root_add(&plan->root, ROOT_FILE, browser_policies[i], text);
}

int trust_add(struct plan *plan, const char *for_all, const char *not_for_browsers,
              struct error *err)
{
	AUTO_FREE char *added = mem_format("%s%s", for_all, not_for_browsers);
	if (!*added)
		return 0;
	TRY(add_to_bundle(plan, added, err));
	root_add(&plan->root, ROOT_FILE, ADDED, added);
	plan_set_variable(plan, "NODE_EXTRA_CA_CERTS", ADDED);
	add_to_browsers(plan, for_all);
	return 0;
}
