#include "media/audio_containers.h"

#include <algorithm>
#include <array>
#include <bit>
#include <numeric>

#include "base/bytes.h"

namespace sedum {
namespace {

constexpr std::size_t kHeadBytes = 64 << 10;

std::string bytes_at(const Recording& recording, std::uint64_t place, std::size_t size) {
  std::string bytes(size, '\0');
  const std::span out(reinterpret_cast<std::uint8_t*>(bytes.data()), size);
  bytes.resize(std::max<std::ptrdiff_t>(recording.read_at(place, out), 0));
  return bytes;
}

// Whether what is at `place` is not more samples: the end, another chunk, or a tag.
bool sound_ends_at(const Recording& recording, std::uint64_t place) {
  std::array<std::uint8_t, 8> next{};
  if (recording.read_at(place, next) < std::ssize(next)) return true;
  const std::string_view name = text_of(std::span(next).first(4));
  if (name.starts_with("ID3") || name.starts_with("TAG")) return true;
  return std::ranges::all_of(name, [](char letter) { return letter >= ' ' && letter <= '~'; }) &&
         read_unaligned<std::uint32_t>(&next[4]) <= recording.size() - place;
}

bool ends_inside_ogg_page(const Recording& recording) {
  constexpr std::size_t kHeaderBytes = 27;  // The last is the number of segments.
  const std::string tail =
      bytes_at(recording, recording.size() - std::min<std::uint64_t>(recording.size(), kHeadBytes),
               kHeadBytes);
  const std::size_t start = tail.rfind(std::string_view("OggS\0", 5));
  if (start == std::string_view::npos) return false;
  const Bytes page = bytes_of(tail).subspan(start);
  if (page.size() < kHeaderBytes) return true;
  const std::size_t segments = page[kHeaderBytes - 1];
  if (page.size() < kHeaderBytes + segments) return true;
  const std::span lengths = page.subspan(kHeaderBytes, segments);
  return page.size() < std::accumulate(lengths.begin(), lengths.end(), kHeaderBytes + segments);
}

// Matroska's elements are an id and a size, each with its own length in its leading zeros. A
// recorder leaves the sizes of the segment and its clusters unknown, so the walk goes into those.
bool ends_inside_element(const Recording& recording) {
  std::uint64_t place = 0;
  while (place < recording.size()) {
    const std::string header = bytes_at(recording, place, 12);
    const auto length_at = [&](std::size_t index) -> std::size_t {
      return index < header.size() ? std::countl_zero(bytes_of(header)[index]) + 1 : 1;
    };
    const std::size_t id_bytes = length_at(0);
    const std::size_t size_bytes = length_at(id_bytes);
    if (id_bytes > 4 || size_bytes > 8 || id_bytes + size_bytes > header.size()) return true;
    std::uint64_t size = 0;
    for (const std::uint8_t byte : bytes_of(header).subspan(id_bytes, size_bytes))
      size = size << 8 | byte;
    const std::uint64_t unknown = (std::uint64_t{1} << (7 * size_bytes)) - 1;
    size &= unknown;
    place += id_bytes + size_bytes + (size == unknown ? 0 : size);
  }
  return place > recording.size();
}

// Each frame of bare AAC states its length in 13 bits.
bool ends_inside_adts_frame(const Recording& recording) {
  constexpr std::size_t kHeaderBytes = 7;
  std::uint64_t place = 0;
  while (place < recording.size()) {
    const std::string text = bytes_at(recording, place, kHeaderBytes);
    const Bytes header = bytes_of(text);
    if (header.empty() || header[0] != 0xFF) return false;  // It may be a tag.
    if (header.size() < kHeaderBytes) return true;
    place += std::max<std::size_t>((header[3] & 3) << 11 | header[4] << 3 | header[5] >> 5, 1);
  }
  return place > recording.size();
}

// A program that writes to a pipe cannot go back to fill in the lengths, and leaves zero or a huge
// number there. One that died leaves an old length. All ones tells the decoder to read what is
// present. RF64 has all ones already, and its true length in a chunk of its own.
AudioRepairs wav_repairs(const Recording& recording, std::string_view head) {
  constexpr std::uint32_t kHuge = 0x7FFF0000;
  const std::string all_ones(4, '\xFF');
  AudioRepairs repairs{.fields = {{0, "RIFF"}, {4, all_ones}}};
  std::uint64_t long_length = 0;
  for (std::uint64_t place = 12; place + 8 <= head.size();) {
    const Bytes chunk = bytes_of(head).subspan(saturated_size(place));
    const std::string_view name = text_of(chunk.first(4));
    const std::uint64_t length = read_unaligned<std::uint32_t>(&chunk[4]);
    if (name == "ds64" && chunk.size() >= 24)
      long_length = read_unaligned<std::uint64_t>(&chunk[16]);
    if (name != "data") {
      place += 8 + round_up_64(length, 2);
      continue;
    }
    const bool is_stale = !sound_ends_at(recording, place + 8 + round_up_64(length, 2));
    if (length == 0 || length >= kHuge || is_stale)
      repairs.fields.emplace_back(place + 4, all_ones);
    if (long_length == 0 || long_length >> 62 != 0) break;
    const std::uint64_t end = place + 8 + long_length;
    repairs.is_cut_short = end > recording.size();
    if (!repairs.is_cut_short && sound_ends_at(recording, round_up_64(end, 2))) repairs.end = end;
    break;
  }
  return repairs;
}

std::uint64_t from_big_endian(std::string_view bytes) {
  std::uint64_t number = 0;
  for (const std::uint8_t byte : bytes_of(bytes)) number = number << 8 | byte;
  return number;
}

// The decoder gives nothing of a chunk that runs past the end, so its size is made to fit.
AudioRepairs cut_to_fit(std::uint64_t place, std::size_t bytes, std::uint64_t size) {
  std::string field(bytes, '\0');
  for (; bytes-- > 0; size >>= 8) field[bytes] = static_cast<char>(size);
  return {.fields = {{place, field}}, .is_cut_short = true};
}

// A chunk is a name and then the size of the rest, which is all ones if it is not known.
AudioRepairs caf_repairs(const Recording& recording) {
  constexpr std::size_t kHeaderBytes = 12;
  for (std::uint64_t place = 8; place + kHeaderBytes <= recording.size();) {
    const std::string header = bytes_at(recording, place, kHeaderBytes);
    const std::uint64_t left = recording.size() - place - kHeaderBytes;
    if (header.size() < kHeaderBytes) break;
    const std::uint64_t size = from_big_endian(header.substr(4));
    if (size == UINT64_MAX) break;
    if (size > left)
      return header.starts_with("data") ? cut_to_fit(place + 4, 8, left) : AudioRepairs();
    place += kHeaderBytes + size;
  }
  return {};
}

// A box is its whole size and then a name. A size of one is followed by a longer one, and zero
// means the rest of the file.
AudioRepairs mp4_repairs(const Recording& recording) {
  for (std::uint64_t place = 0; place + 16 <= recording.size();) {
    const std::string header = bytes_at(recording, place, 16);
    if (header.size() < 16) break;
    const bool is_long = from_big_endian(header.substr(0, 4)) == 1;
    const std::size_t field = is_long ? 8 : 0;
    const std::size_t bytes = is_long ? 8 : 4;
    const std::uint64_t size = from_big_endian(header.substr(field, bytes));
    const std::uint64_t left = recording.size() - place;
    const std::string name = header.substr(4, 4);
    if (size > left && name == "mdat") return cut_to_fit(place + field, bytes, left);
    if (size > left && name == "moof") return {.end = place, .is_cut_short = true};
    if (size < 8 || size > left) break;
    place += size;
  }
  return {};
}

}  // namespace

std::string head_of(const Recording& recording) { return bytes_at(recording, 0, kHeadBytes); }

AudioRepairs find_repairs(const Recording& recording) {
  const std::string head = head_of(recording);
  if (head.starts_with("RIFF") || head.starts_with("RF64") || head.starts_with("BW64"))
    return wav_repairs(recording, head);
  if (head.starts_with("caff")) return caf_repairs(recording);
  return head.find("ftyp") == 4 ? mp4_repairs(recording) : AudioRepairs();
}

bool ends_inside_unit(const Recording& recording) {
  const std::string start = bytes_at(recording, 0, 4);
  if (start == "OggS") return ends_inside_ogg_page(recording);
  if (start == "\x1A\x45\xDF\xA3") return ends_inside_element(recording);
  const bool is_adts = start.starts_with("\xFF\xF1") || start.starts_with("\xFF\xF9");
  return is_adts && ends_inside_adts_frame(recording);
}

}  // namespace sedum
