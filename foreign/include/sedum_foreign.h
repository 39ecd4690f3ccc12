// The Rust libraries that Sedum uses, behind one C interface. It is internal: not installed, and
// free to change. No panic crosses it.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

// Hashes

typedef struct sedum_foreign_hasher sedum_foreign_hasher;

// SHA-1 for 160 bits, SHA-256 for 256, and null for any other number.
sedum_foreign_hasher* sedum_foreign_hasher_new(int bits);
void sedum_foreign_hasher_update(sedum_foreign_hasher* hasher, const uint8_t* data, size_t size);
// Writes the digest of all bytes so far and returns its size. More bytes may follow.
size_t sedum_foreign_hasher_digest(const sedum_foreign_hasher* hasher, uint8_t out[32]);
void sedum_foreign_hasher_free(sedum_foreign_hasher* hasher);

#ifdef __cplusplus
}
#endif
