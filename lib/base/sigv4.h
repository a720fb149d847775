/* AWS Signature Version 4. */
#pragma once

#include <time.h>

#include "lib/base/buffer.h"
#include "lib/base/digest.h"

#define SIGV4_TIME_LEN 16

struct sigv4_header {
	struct slice name, value;
};

struct sigv4_request {
	struct slice method;
	struct slice path, query;	    /* as they go on the wire */
	const struct sigv4_header *headers; /* those to sign, Host among them, in any order */
	size_t header_count;
	struct slice payload_hash; /* in hexadecimal, or one of S3's words */
	struct slice time;	   /* as in X-Amz-Date */
	struct slice region, service;
};

/* As in X-Amz-Date. */
void sigv4_format_time(time_t when, char out[SIGV4_TIME_LEN + 1]);

/* Adds the value of the Authorization header. */
void sigv4_authorize(const struct sigv4_request *request, struct slice key_id,
		     struct slice secret_key, struct buffer *out);
