#include "text/byte_level.h"

#include <array>

namespace sedum {
namespace {

// Printable Latin-1 stands for itself, and the other 68 bytes take the code points from U+0100 on.
struct Alphabet {
  std::array<char16_t, 256> characters{};
  std::array<int, 256 + 68> bytes{};  // By code point, or -1.

  constexpr Alphabet() {
    bytes.fill(-1);
    int spare = 256;
    for (int byte = 0; byte < 256; ++byte) {
      const bool printable = (byte > ' ' && byte <= '~') || (byte > 0xA0 && byte != 0xAD);
      characters[byte] = static_cast<char16_t>(printable ? byte : spare++);
      bytes[characters[byte]] = byte;
    }
  }
};

constexpr Alphabet kAlphabet;

}  // namespace

std::string to_byte_level(std::string_view bytes) {
  std::string spelling;
  for (const char byte : bytes) {
    const char16_t character = kAlphabet.characters[static_cast<unsigned char>(byte)];
    if (character < 0x80) {
      spelling += static_cast<char>(character);
    } else {
      spelling += static_cast<char>(0xC0 | character >> 6);
      spelling += static_cast<char>(0x80 | (character & 0x3F));
    }
  }
  return spelling;
}

std::optional<std::string> from_byte_level(std::string_view spelling) {
  std::string bytes;
  for (std::size_t i = 0; i < spelling.size(); ++i) {
    unsigned character = static_cast<unsigned char>(spelling[i]);
    if (character >= 0x80) {
      if (character >= 0xE0 || ++i == spelling.size()) return std::nullopt;
      character = (character & 0x1F) << 6 | (spelling[i] & 0x3F);
    }
    if (character >= kAlphabet.bytes.size() || kAlphabet.bytes[character] < 0) return std::nullopt;
    bytes += static_cast<char>(kAlphabet.bytes[character]);
  }
  return bytes;
}

}  // namespace sedum
