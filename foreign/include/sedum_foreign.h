// The Rust libraries that Sedum uses, behind one C interface. It is internal: not installed, and
// free to change. No panic crosses it.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

// A call that can fail returns false or null. Either way it fills `out`, with its result or with
// the reason, and the caller frees that.
typedef struct {
  uint8_t* data;
  size_t size;
} sedum_foreign_buffer;

void sedum_foreign_buffer_free(sedum_foreign_buffer buffer);

// Borrowed for the call. Invalid UTF-8 fails the call.
typedef struct {
  const char* data;
  size_t size;
} sedum_foreign_text;

// The bytes that these libraries have allocated on this thread, less those that they have freed on
// it. The difference between two readings is what the calls between them have left allocated.
ptrdiff_t sedum_foreign_thread_heap_bytes(void);

// Hashes

typedef struct sedum_foreign_hasher sedum_foreign_hasher;

// SHA-1 for 160 bits, SHA-256 for 256, and null for any other number.
sedum_foreign_hasher* sedum_foreign_hasher_new(int bits);
void sedum_foreign_hasher_update(sedum_foreign_hasher* hasher, const uint8_t* data, size_t size);
// Writes the digest of all bytes so far and returns its size. More bytes may follow.
size_t sedum_foreign_hasher_digest(const sedum_foreign_hasher* hasher, uint8_t out[32]);
void sedum_foreign_hasher_free(sedum_foreign_hasher* hasher);

// Regular expressions, in Oniguruma's syntax. One may be used from many threads at once.

typedef struct sedum_foreign_regex sedum_foreign_regex;

sedum_foreign_regex* sedum_foreign_regex_new(sedum_foreign_text pattern, sedum_foreign_buffer* out);
// The result is two unaligned size_t for each match: the offsets of its start and its end.
bool sedum_foreign_regex_find_all(const sedum_foreign_regex* regex, sedum_foreign_text text,
                                  sedum_foreign_buffer* out);
void sedum_foreign_regex_free(sedum_foreign_regex* regex);

// Unicode

enum {
  SEDUM_FOREIGN_NFC = 0,
  SEDUM_FOREIGN_NFD = 1,
  SEDUM_FOREIGN_NFKC = 2,
  SEDUM_FOREIGN_NFKD = 3,
  SEDUM_FOREIGN_LOWERCASE = 4,
  // The parts of BERT's normalizer. The first also turns all whitespace into spaces.
  SEDUM_FOREIGN_DROP_CONTROLS = 5,
  SEDUM_FOREIGN_SPACE_IDEOGRAPHS = 6,
  SEDUM_FOREIGN_DROP_NONSPACING_MARKS = 7,
};

bool sedum_foreign_normalize(uint32_t form, sedum_foreign_text text, sedum_foreign_buffer* out);

enum {
  SEDUM_FOREIGN_GRAPHEMES = 0,
  SEDUM_FOREIGN_BERT_WORDS = 1,
};

// The result is as that of sedum_foreign_regex_find_all.
bool sedum_foreign_segment(uint32_t unit, sedum_foreign_text text, sedum_foreign_buffer* out);

// Base64

// `bytes` is not null. `bytes_size` is its capacity, and becomes the size of what was written.
bool sedum_foreign_base64_decode(const uint8_t* text, size_t size, uint8_t* bytes,
                                 size_t* bytes_size, sedum_foreign_buffer* out);

// Markdown. Only the full build has these.

// A heading, or a block of fenced code. Offsets are in bytes.
typedef struct {
  size_t level;  // From 1 to 6 for a heading, and 0 for code.
  size_t begin;  // The start of its first line.
  size_t end;
  size_t title_begin;  // A heading's text as it is written, which may have spaces around it.
  size_t title_end;
} sedum_foreign_markdown_block;

// The result is the blocks in order, unaligned. Making it takes up to three times its size.
bool sedum_foreign_markdown_blocks(const uint8_t* text, size_t size, sedum_foreign_buffer* out);
// The most memory that parsing a text of this size takes besides, which is never over 3 MiB.
size_t sedum_foreign_markdown_parser_bytes(size_t size);

// Jinja, set up as Transformers sets it up. A template may be used from many threads at once.

typedef struct sedum_foreign_template sedum_foreign_template;

// Reserves memory for a call, which asks before it allocates more than it has reserved. `grow_to`
// must not throw, and fails the call by returning false.
typedef struct {
  bool (*grow_to)(void* context, size_t bytes);
  void* context;
} sedum_foreign_reserver;

// Why a rendering failed, unless its reserver refused.
enum {
  SEDUM_FOREIGN_TEMPLATE_REFUSAL = 0,
  SEDUM_FOREIGN_TEMPLATE_RUNAWAY = 1,   // It passed a limit of memory, depth or time.
  SEDUM_FOREIGN_TEMPLATE_TOO_LONG = 2,  // The same, on a conversation of many messages.
};

sedum_foreign_template* sedum_foreign_template_new(sedum_foreign_text source,
                                                   sedum_foreign_reserver reserver,
                                                   sedum_foreign_buffer* out);
// `variables` is a JSON object, and `*failure` starts as zero.
bool sedum_foreign_template_render(const sedum_foreign_template* jinja,
                                   sedum_foreign_text variables, sedum_foreign_reserver reserver,
                                   uint8_t* failure, sedum_foreign_buffer* out);
void sedum_foreign_template_free(sedum_foreign_template* jinja);

// Grammars. A matcher follows one text, a byte at a time, on one thread at a time.

typedef struct sedum_foreign_matcher sedum_foreign_matcher;

typedef struct {
  size_t to_compile;  // The most that compiling may allocate.
  size_t for_each_step;
  size_t held;      // Set to what the matcher keeps, which no caller's thread has counted.
  bool needs_more;  // Set if `to_compile` was too little. `held` is then the next to try.
} sedum_foreign_matcher_memory;

// `kind` is "json_schema", "regex" or "lark".
sedum_foreign_matcher* sedum_foreign_matcher_new(sedum_foreign_text kind, sedum_foreign_text source,
                                                 sedum_foreign_matcher_memory* memory,
                                                 sedum_foreign_buffer* out);
sedum_foreign_matcher* sedum_foreign_matcher_copy(const sedum_foreign_matcher* matcher);
// Whether the text could go on with these bytes. A last byte of 0xFF stands for its end.
bool sedum_foreign_matcher_allows(sedum_foreign_matcher* matcher, const uint8_t* data, size_t size);
// Goes on with them. Unless `next` is null, it gets 256 bits, the lowest first: one for each byte
// that may come next, but the last says whether the text may end.
bool sedum_foreign_matcher_take(sedum_foreign_matcher* matcher, const uint8_t* data, size_t size,
                                uint8_t next[32], sedum_foreign_buffer* out);
void sedum_foreign_matcher_free(sedum_foreign_matcher* matcher);

// JSON Schema

// The result is empty if `json` satisfies the schema, and otherwise says where and why it does not.
// The call fails if it cannot tell, and sets `needs_memory` if that is for want of more `memory`.
bool sedum_foreign_validate(sedum_foreign_text schema, sedum_foreign_text json, size_t memory,
                            bool* needs_memory, sedum_foreign_buffer* out);

// Audio. Samples are floats, and results hold them unaligned.

typedef struct sedum_foreign_decoder sedum_foreign_decoder;

// `read` is as pread, and may be called from any thread while the decoder lasts.
typedef struct {
  ptrdiff_t (*read)(const void* context, uint64_t offset, uint8_t* out, size_t size);
  const void* context;
  uint64_t size;
} sedum_foreign_source;

typedef struct {
  uint32_t rate;  // These two are set only if there are samples.
  uint32_t channels;
  double silent_seconds;  // In the place of samples, where the file has a hole or a pause.
  double stated_seconds;  // In all, or zero if the file does not say. It is set at the end.
  bool is_damaged;        // A hole begins here.
  bool has_ended;
} sedum_foreign_packet;

sedum_foreign_decoder* sedum_foreign_decoder_new(sedum_foreign_source source,
                                                 sedum_foreign_buffer* out);
// `packet` starts as zeros. The result is interleaved, and may be empty.
bool sedum_foreign_decoder_next(sedum_foreign_decoder* decoder, sedum_foreign_packet* packet,
                                sedum_foreign_buffer* out);
void sedum_foreign_decoder_free(sedum_foreign_decoder* decoder);

typedef struct sedum_foreign_resampler sedum_foreign_resampler;

sedum_foreign_resampler* sedum_foreign_resampler_new(uint32_t from, uint32_t to,
                                                     sedum_foreign_buffer* out);
// Of one channel, and not null. The output is in step with the input, but under 50 ms is held back.
bool sedum_foreign_resampler_push(sedum_foreign_resampler* resampler, const float* samples,
                                  size_t count, sedum_foreign_buffer* out);
void sedum_foreign_resampler_free(sedum_foreign_resampler* resampler);

// The size of a transcript as zlib would compress it.
size_t sedum_foreign_compressed_size(const char* data, size_t size);

// Images: JPEG, PNG, WebP and GIF. Of an animation, the first frame.

typedef struct {
  uint32_t width;  // As it is stored.
  uint32_t height;
  uint8_t channels;         // Grey or RGB, and then alpha if this is even.
  uint8_t sample_bytes;     // One, or two in the machine's order.
  uint8_t orientation;      // As in EXIF, from 1 to 8.
  uint64_t decoding_bytes;  // The most that the decoder allocates.
} sedum_foreign_image;

bool sedum_foreign_image_header(const uint8_t* file, size_t size, sedum_foreign_image* header,
                                sedum_foreign_buffer* out);
// Calls `take_row`, which must not throw, with each row as it is stored, the top one first.
bool sedum_foreign_image_decode(const uint8_t* file, size_t size, const sedum_foreign_image* header,
                                void (*take_row)(void* context, const uint8_t* row), void* context,
                                sedum_foreign_buffer* out);

typedef struct {
  uint32_t width;
  uint32_t height;
  size_t most_file_bytes;
  bool prefers_lossless;  // PNG if that is small enough. Otherwise it is JPEG.
} sedum_foreign_image_encoding;

// `pixels` are RGB. The result is a data: URL.
bool sedum_foreign_image_url(const uint8_t* pixels, size_t size,
                             const sedum_foreign_image_encoding* encoding,
                             sedum_foreign_buffer* out);

#ifdef __cplusplus
}
#endif
