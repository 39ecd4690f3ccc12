#include "media/audio_containers.h"

#include <algorithm>
#include <array>
#include <bit>
#include <numeric>

#include "base/bytes.h"

namespace sedum {
namespace {

constexpr std::size_t kHeadBytes = 64 << 10;
// In Matroska's usual milliseconds. A film's clusters may be a little out of order.
constexpr std::uint64_t kMostClusterOverlap = 2000;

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

std::uint64_t from_big_endian(std::string_view bytes) {
  std::uint64_t number = 0;
  for (const std::uint8_t byte : bytes_of(bytes)) number = number << 8 | byte;
  return number;
}

// Matroska's elements are an id and a size, each with its own length in its leading zeros. The walk
// goes into segments and clusters, whose sizes a recorder leaves unknown. The decoder would pass
// over an element that has no place there, and take the sound that it hid for a pause.
Framing matroska_framing(const Recording& recording) {
  constexpr std::uint64_t kSegment = 0x18538067;
  constexpr std::uint64_t kCluster = 0x1F43B675;
  constexpr std::uint64_t kClusterTime = 0xE7;
  constexpr std::array<std::uint64_t, 17> kOthers{
      0x1A45DFA3, 0x114D9B74, 0x1549A966, 0x1654AE6B, 0x1C53BB6B,  0x1941A469,
      0x1043A770, 0x1254C367, 0x5854,     0xA0,       0xA3,        0xA7,
      0xAB,       0xAF,       0xBF,       0xEC,       kClusterTime};
  std::uint64_t place = 0;
  std::uint64_t last_time = 0;
  while (place < recording.size()) {
    const std::string header = bytes_at(recording, place, 20);
    const auto length_at = [&](std::size_t index) -> std::size_t {
      return index < header.size() ? std::countl_zero(bytes_of(header)[index]) + 1 : 1;
    };
    const std::size_t id_bytes = length_at(0);
    const std::size_t size_bytes = length_at(id_bytes);
    if (id_bytes > 4 || size_bytes > 8) return Framing::kDamaged;
    if (id_bytes + size_bytes > header.size()) return Framing::kCutShort;
    const std::uint64_t id = from_big_endian(header.substr(0, id_bytes));
    const std::uint64_t unknown = (std::uint64_t{1} << (7 * size_bytes)) - 1;
    const std::uint64_t size = from_big_endian(header.substr(id_bytes, size_bytes)) & unknown;
    const bool is_entered = id == kSegment || id == kCluster;
    if (!is_entered && std::ranges::count(kOthers, id) == 0) return Framing::kDamaged;
    place += id_bytes + size_bytes;
    if (size != unknown && size > recording.size() - place) return Framing::kCutShort;
    if (id == kSegment) last_time = 0;
    if (id == kClusterTime && size <= 8) {
      const std::uint64_t time =
          from_big_endian(header.substr(id_bytes + size_bytes, saturated_size(size)));
      if (time + kMostClusterOverlap < std::exchange(last_time, time)) return Framing::kDamaged;
    }
    if (!is_entered) place += size;
  }
  return Framing::kWhole;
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
    if (end > recording.size()) repairs.framing = Framing::kCutShort;
    if (end <= recording.size() && sound_ends_at(recording, round_up_64(end, 2))) repairs.end = end;
    break;
  }
  return repairs;
}

std::string to_big_endian(std::uint64_t number, std::size_t bytes) {
  std::string field(bytes, '\0');
  for (; bytes-- > 0; number >>= 8) field[bytes] = static_cast<char>(number);
  return field;
}

// A chunk is a name and then the size of the rest, which is all ones if it is not known. The
// decoder gives nothing of one that runs past the end, so its size is made to fit.
AudioRepairs caf_repairs(const Recording& recording) {
  constexpr std::size_t kHeaderBytes = 12;
  for (std::uint64_t place = 8; place + kHeaderBytes <= recording.size();) {
    const std::string header = bytes_at(recording, place, kHeaderBytes);
    const std::uint64_t left = recording.size() - place - kHeaderBytes;
    if (header.size() < kHeaderBytes) break;
    const std::uint64_t size = from_big_endian(header.substr(4));
    if (size > left && !header.starts_with("data")) break;
    if (size > left) {
      return {.fields = {{place + 4, to_big_endian(left, 8)}},
              .framing = size == UINT64_MAX ? Framing::kWhole : Framing::kCutShort};
    }
    place += kHeaderBytes + size;
  }
  return {};
}

// The next `moof` box, which starts with an `mfhd` of 16 bytes.
std::optional<std::uint64_t> next_fragment(const Recording& recording, std::uint64_t place) {
  constexpr std::string_view kStart("moof\0\0\0\x10mfhd", 12);
  for (; place < recording.size(); place += kHeadBytes) {
    const std::size_t found = bytes_at(recording, place, kHeadBytes + kStart.size()).find(kStart);
    if (found != std::string::npos) return place + found - 4;
  }
  return std::nullopt;
}

// A box is its whole size and then a name. A size of one is followed by a longer one, and zero
// means the rest of the file. In a recorder's file of fragments, one that is damaged becomes a box
// to be passed over.
AudioRepairs mp4_repairs(const Recording& recording) {
  constexpr std::size_t kMostRepairs = 256;
  AudioRepairs repairs;
  bool has_fragments = false;
  for (std::uint64_t place = 0; place + 16 <= recording.size();) {
    const std::string header = bytes_at(recording, place, 16);
    if (header.size() < 16) break;
    const bool is_long = from_big_endian(header.substr(0, 4)) == 1;
    const std::size_t field = is_long ? 8 : 0;
    const std::size_t bytes = is_long ? 8 : 4;
    std::uint64_t size = from_big_endian(header.substr(field, bytes));
    const std::uint64_t left = recording.size() - place;
    const std::string name = header.substr(4, 4);
    has_fragments = has_fragments || name == "moof";
    if (size > left && (name == "mdat" || name == "moof")) {
      if (name == "mdat") repairs.fields.emplace_back(place + field, to_big_endian(left, bytes));
      if (name == "moof") repairs.end = place;
      repairs.framing = Framing::kCutShort;
      break;
    }
    if (size < 8 || size > left) {
      if (!has_fragments || name == "mdat") break;
      repairs.framing = Framing::kDamaged;
      const std::optional<std::uint64_t> next = next_fragment(recording, place + 12);
      if (!next || *next - place > UINT32_MAX || repairs.fields.size() == kMostRepairs) {
        repairs.end = place;
        break;
      }
      size = *next - place;
      repairs.fields.emplace_back(place, to_big_endian(size, 4) + "free");
    }
    place += size;
  }
  return repairs;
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

Framing framing_of(const Recording& recording) {
  const std::string start = bytes_at(recording, 0, 4);
  if (start == "\x1A\x45\xDF\xA3") return matroska_framing(recording);
  const bool is_adts = start.starts_with("\xFF\xF1") || start.starts_with("\xFF\xF9");
  const bool is_cut = start == "OggS" ? ends_inside_ogg_page(recording)
                                      : is_adts && ends_inside_adts_frame(recording);
  return is_cut ? Framing::kCutShort : Framing::kWhole;
}

}  // namespace sedum
