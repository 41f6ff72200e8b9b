#include "gate/tls/roots.h"

#include <openssl/pem.h>
#include <string.h>

void roots_add_pem(struct roots *roots, const char *pem)
{
	BIO *in = mem_check(BIO_new_mem_buf(pem, -1));
	char *kind, *header;
	unsigned char *bytes;
	for (long size; PEM_read_bio(in, &kind, &header, &bytes, &size);) {
		if (strcmp(kind, PEM_STRING_X509) == 0) {
			roots->items =
				mem_resize(roots->items, roots->count + 1, sizeof *roots->items);
			roots->items[roots->count] = (struct buffer){0};
			buffer_add(&roots->items[roots->count++], bytes, (size_t)size);
		}
		OPENSSL_free(kind);
		OPENSSL_free(header);
		OPENSSL_free(bytes);
	}
	BIO_free(in);
}

/* Loads the roots that may be `issuer`. A root contains its own name in the same DER bytes. */
static void load_named(struct roots *roots, X509_STORE *store, const X509_NAME *issuer)
{
	const unsigned char *name;
	size_t size;
	if (!X509_NAME_get0_der(issuer, &name, &size))
		return;
	for (struct buffer *root = roots->items; root < roots->items + roots->count; root++) {
		if (!root->length || !memmem(root->data, root->length, name, size))
			continue;
		X509 *certificate =
			d2i_X509(NULL, &(const unsigned char *){(unsigned char *)root->data},
		                 (long)root->length);
		if (certificate)
			X509_STORE_add_cert(store, certificate);
		X509_free(certificate);
		buffer_free(root);
	}
}

static int verify(X509_STORE_CTX *check, void *roots)
{
	STACK_OF(X509) *chain = X509_STORE_CTX_get0_untrusted(check);
	for (int i = 0; i < sk_X509_num(chain); i++)
		load_named(roots, X509_STORE_CTX_get0_store(check),
		           X509_get_issuer_name(sk_X509_value(chain, i)));
	return X509_verify_cert(check) > 0;
}

void roots_attach(struct roots *roots, SSL_CTX *context)
{
	SSL_CTX_set_verify(context, SSL_VERIFY_PEER, NULL);
	SSL_CTX_set_cert_verify_callback(context, verify, roots);
}
