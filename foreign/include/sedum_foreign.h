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
};

bool sedum_foreign_normalize(uint32_t form, sedum_foreign_text text, sedum_foreign_buffer* out);

// Jinja, set up as Transformers sets it up. A template may be used from many threads at once.

typedef struct sedum_foreign_template sedum_foreign_template;

// `fuel` bounds each rendering: one unit is an instruction, or 64 bytes of text.
sedum_foreign_template* sedum_foreign_template_new(sedum_foreign_text source, uint64_t fuel,
                                                   sedum_foreign_buffer* out);
// `variables` is a JSON object.
bool sedum_foreign_template_render(const sedum_foreign_template* jinja,
                                   sedum_foreign_text variables, sedum_foreign_buffer* out);
void sedum_foreign_template_free(sedum_foreign_template* jinja);

// Grammars. A matcher follows one text, a byte at a time, on one thread at a time.

typedef struct sedum_foreign_matcher sedum_foreign_matcher;

// `kind` is "json_schema", "regex" or "lark".
sedum_foreign_matcher* sedum_foreign_matcher_new(sedum_foreign_text kind, sedum_foreign_text source,
                                                 sedum_foreign_buffer* out);
sedum_foreign_matcher* sedum_foreign_matcher_copy(const sedum_foreign_matcher* matcher);
// Whether the text could go on with these bytes.
bool sedum_foreign_matcher_allows(sedum_foreign_matcher* matcher, const uint8_t* data, size_t size);
// Goes on with them. The result is 256 bits, the lowest first: one for each byte that may come
// next, but the last says whether the text may end.
bool sedum_foreign_matcher_take(sedum_foreign_matcher* matcher, const uint8_t* data, size_t size,
                                sedum_foreign_buffer* out);
void sedum_foreign_matcher_free(sedum_foreign_matcher* matcher);

#ifdef __cplusplus
}
#endif
