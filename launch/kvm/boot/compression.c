/* The libraries are loaded when they are needed, so that no other launch pays for them. */
#include "launch/kvm/boot/compression.h"

#include <dlfcn.h>
#include <limits.h>
#include <lz4.h>
#include <lzma.h>
#include <zlib.h>
#include <zstd.h>

#include "lib/base/cursor.h"
#include "lib/base/report.h"

#define STEP ((size_t)1 << 20)
#define XZ_MEMORY_MAX ((uint64_t)512 << 20)
#define GZIP_WINDOW (16 + MAX_WBITS)
#define LZ4_MAGIC "\x02\x21\x4c\x18"
#define LZ4_BLOCK_MAX (8 << 20)

#define CALL(library, function) ((__typeof__(&(function)))find_symbol(library, #function))

static void *find_symbol(void *library, const char *name)
{
	void *symbol = dlsym(library, name);

	if (!symbol)
		fatal("%s", dlerror());
	return symbol;
}

/* Each of these stops soon after `out` has outgrown `max`, and says if the stream was whole. */
static bool unpack_gzip(void *library, struct slice in, size_t max, struct buffer *out)
{
	z_stream stream = { .next_in = (Bytef *)in.at,
			    .avail_in = (uInt)size_min(in.len, INT_MAX) };
	int result = inflateInit2(&stream, GZIP_WINDOW);

	(void)library;
	while (result == Z_OK && out->len <= max) {
		stream.next_out = (Bytef *)buffer_reserve(out, STEP);
		stream.avail_out = STEP;
		result = inflate(&stream, Z_NO_FLUSH);
		buffer_commit(out, STEP - stream.avail_out);
	}
	inflateEnd(&stream);
	return result == Z_STREAM_END;
}

static bool unpack_xz(void *library, struct slice in, size_t max, struct buffer *out)
{
	lzma_stream stream = { .next_in = (const uint8_t *)in.at, .avail_in = in.len };
	lzma_ret result = CALL(library, lzma_stream_decoder)(&stream, XZ_MEMORY_MAX, 0);

	while (result == LZMA_OK && out->len <= max) {
		stream.next_out = (uint8_t *)buffer_reserve(out, STEP);
		stream.avail_out = STEP;
		result = CALL(library, lzma_code)(&stream, LZMA_FINISH);
		buffer_commit(out, STEP - stream.avail_out);
	}
	CALL(library, lzma_end)(&stream);
	return result == LZMA_STREAM_END;
}

static bool unpack_zstd(void *library, struct slice in, size_t max, struct buffer *out)
{
	ZSTD_DStream *stream = CALL(library, ZSTD_createDStream)();
	ZSTD_inBuffer from = { in.at, in.len, 0 };
	size_t missing = 1;

	while (stream && missing && out->len <= max) {
		ZSTD_outBuffer to = { buffer_reserve(out, STEP), STEP, 0 };

		missing = CALL(library, ZSTD_decompressStream)(stream, &to, &from);
		buffer_commit(out, to.pos);
		if (CALL(library, ZSTD_isError)(missing) || (from.pos == in.len && to.pos < STEP))
			break;
	}
	CALL(library, ZSTD_freeDStream)(stream);
	return missing == 0;
}

/* This format has no end of its own. The kernel's build puts the unpacked size there. */
static bool unpack_lz4(void *library, struct slice in, size_t max, struct buffer *out)
{
	struct slice block;
	uint64_t word;

	in = slice_skip(in, strlen(LZ4_MAGIC));
	while (out->len <= max && cursor_number(&in, sizeof(uint32_t), &word)) {
		uint32_t size = __builtin_bswap32((uint32_t)word);
		int len;

		if (in.len == 0)
			return size == out->len;
		if (size > INT_MAX || !cursor_take(&in, size, &block))
			return false;
		len = CALL(library, LZ4_decompress_safe)(
			block.at, buffer_reserve(out, LZ4_BLOCK_MAX), (int)size, LZ4_BLOCK_MAX);
		if (len < 0)
			return false;
		buffer_commit(out, (size_t)len);
	}
	return false;
}

static const struct format {
	const char *name, *magic, *library;
	bool (*unpack)(void *library, struct slice in, size_t max, struct buffer *out);
} formats[] = {
	{ "gzip", "\x1f\x8b", NULL, unpack_gzip },
	{ "xz", "\3757zXZ", "liblzma.so.5", unpack_xz },
	{ "zstd", "\x28\xb5\x2f\xfd", "libzstd.so.1", unpack_zstd },
	{ "lz4", LZ4_MAGIC, "liblz4.so.1", unpack_lz4 },
};

static const struct format *format_of(struct slice packed)
{
	for (size_t i = 0; i < ARRAY_SIZE(formats); i++)
		if (slice_starts(packed, slice_of(formats[i].magic)))
			return &formats[i];
	return NULL;
}

bool compression_is_known(struct slice packed)
{
	return format_of(packed) != NULL;
}

int compression_unpack(struct slice packed, size_t max, struct buffer *out, struct error *err)
{
	const struct format *format = format_of(packed);
	scoped_buffer struct buffer unpacked = { 0 };
	void *library = NULL;
	bool whole;

	if (!format)
		return error_set(err, "it is not compressed with gzip, xz, zstd or lz4");
	if (format->library && !(library = dlopen(format->library, RTLD_LAZY | RTLD_NODELETE)))
		return error_set(err, "it is compressed with %s; install %s", format->name,
				 format->library);
	whole = format->unpack(library, packed, max, &unpacked);
	if (library)
		dlclose(library);
	if (unpacked.len > max)
		return error_set(err, "it unpacks to more than %zu bytes", max);
	if (!whole)
		return error_set(err, "its %s data is damaged or cut short", format->name);
	buffer_move(out, &unpacked, unpacked.len);
	return 0;
}
