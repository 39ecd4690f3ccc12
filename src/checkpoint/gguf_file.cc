#include "checkpoint/gguf_file.h"

#include <algorithm>
#include <bit>
#include <charconv>
#include <nlohmann/json.hpp>

#include "checkpoint/checkpoint.h"
#include "platform/folder.h"

namespace sedum {
namespace {

constexpr std::string_view kGgufMagic = "GGUF";
constexpr std::string_view kCutHeader = "its header is truncated";
constexpr std::uint64_t kMaxKeys = 4096;
constexpr std::uint64_t kMaxTensors = 1 << 16;
constexpr std::uint64_t kMaxArrayItems = 1 << 23;  // In all.
constexpr std::uint64_t kMaxOtherItems = 1 << 16;  // In all arrays but the tokenizer's.
constexpr std::uint32_t kMaxDimensions = 4;
constexpr int kMaxArrayDepth = 4;
constexpr std::size_t kReleaseBytes = 1 << 20;

enum ValueType : std::uint8_t {
  kU8,
  kI8,
  kU16,
  kI16,
  kU32,
  kI32,
  kF32,
  kBool,
  kString,
  kArray,
  kU64,
  kI64,
  kF64
};

// Reads a header in order. After the first error it records the problem, and returns zeros.
class Cursor {
 public:
  // If the bytes lie in a `file`, its pages are released as they are passed.
  Cursor(Bytes bytes, const Mapping* file) : bytes_(bytes), file_(file) {}

  std::size_t offset() const { return offset_; }
  const std::string& problem() const { return problem_; }

  bool require(bool condition, std::string_view problem) {
    if (!condition && problem_.empty()) problem_ = problem;
    return problem_.empty();
  }

  // The bytes last until the next call.
  Bytes take(std::uint64_t size) {
    const std::optional<Bytes> taken = slice(bytes_, offset_, size);
    if (!require(taken.has_value(), kCutHeader)) return {};
    if (file_ != nullptr && offset_ / kReleaseBytes != (offset_ + size) / kReleaseBytes)
      file_->release(bytes_.first(offset_));
    offset_ += size;
    const Bytes part = taken.value_or(Bytes());
    const Result<Bytes> viewed = file_ == nullptr ? part : file_->view(part, copy_, "");
    return require(viewed.ok(), "its header cannot be read") ? *viewed : Bytes();
  }

  template <typename T>
  T number() {
    const Bytes bytes = take(sizeof(T));
    return bytes.empty() ? T{} : read_unaligned<T>(bytes.data());
  }

  std::string text() { return std::string(text_of(take(number<std::uint64_t>()))); }

  Json value(std::uint32_t type, int depth = 0) {
    // JSON tells the two kinds of whole number apart, and its readers want counts unsigned.
    const auto whole = [](std::int64_t n) {
      return n < 0 ? Json(n) : Json(static_cast<std::uint64_t>(n));
    };
    switch (type) {
      case kU8:
        return number<std::uint8_t>();
      case kI8:
        return whole(number<std::int8_t>());
      case kU16:
        return number<std::uint16_t>();
      case kI16:
        return whole(number<std::int16_t>());
      case kU32:
        return number<std::uint32_t>();
      case kI32:
        return whole(number<std::int32_t>());
      case kU64:
        return number<std::uint64_t>();
      case kI64:
        return whole(number<std::int64_t>());
      case kF32:
        return number<float>();
      case kF64:
        return number<double>();
      case kBool:
        return depth > 0 ? Json(number<std::uint8_t>()) : Json(number<std::uint8_t>() != 0);
      case kString:
        return text();
      case kArray:
        return array(depth + 1);
      default:
        require(false, "its metadata has a value of an unknown type");
        return {};
    }
  }

  // With `left_out`, the tokenizer's arrays are only measured.
  Json metadata(std::uint64_t keys, std::map<std::string, GgufFile::ArraySize>* left_out) {
    Json object = Json::object();
    for (std::uint64_t index = 0; index < keys && problem_.empty(); ++index) {
      const std::string key = text();
      const auto type = number<std::uint32_t>();
      is_tokenizers_ = key.starts_with("tokenizer.");
      const bool is_left_out = left_out != nullptr && type == kArray && is_tokenizers_;
      measured_ = is_left_out ? &(*left_out)[key] : nullptr;
      object[key] = value(type);
    }
    return object;
  }

 private:
  Json array(int depth) {
    const auto type = number<std::uint32_t>();
    const auto count = number<std::uint64_t>();
    Json items = Json::array();
    if (!require(count <= items_left_ && depth <= kMaxArrayDepth,
                 "an array in its metadata is too long or too deep"))
      return items;
    items_left_ -= count;
    if (!is_tokenizers_) other_items_ += count;
    require(other_items_ <= kMaxOtherItems, "an array in its metadata is too long");
    for (std::uint64_t index = 0; index < count && problem_.empty(); ++index) {
      if (measured_ == nullptr) {
        items.push_back(value(type, depth));
        continue;
      }
      ++measured_->items;
      if (type == kString) {
        measured_->text_bytes += take(number<std::uint64_t>()).size();
      } else {
        value(type, depth);
      }
    }
    return items;
  }

  Bytes bytes_;
  const Mapping* file_;
  std::vector<std::uint8_t> copy_;
  GgufFile::ArraySize* measured_ = nullptr;
  std::size_t offset_ = 0;
  bool is_tokenizers_ = false;  // Whether the current key starts with "tokenizer.".
  std::uint64_t other_items_ = 0;
  std::uint64_t items_left_ = kMaxArrayItems;
  std::string problem_;
};

struct Record {
  std::string name;
  std::uint64_t rows = 1;
  std::uint64_t columns = 1;
  std::uint32_t type = 0;
  std::uint64_t offset = 0;
};

Record read_record(Cursor& cursor) {
  Record record{cursor.text()};
  const auto dimensions = cursor.number<std::uint32_t>();
  cursor.require(dimensions <= kMaxDimensions, "a tensor has too many dimensions");
  for (std::uint32_t index = 0; index < std::min(dimensions, kMaxDimensions); ++index) {
    const auto size = cursor.number<std::uint64_t>();
    // Only a convolution has four dimensions, and it has a row for each output channel.
    const bool is_along_row = index == 0 || (dimensions == 4 && index < 3);
    std::uint64_t& extent = is_along_row ? record.columns : record.rows;
    const std::uint64_t most = is_along_row ? kMaxColumns : kMaxRows;
    if (cursor.require(size > 0 && size <= most / extent, "a tensor is empty or too large"))
      extent *= size;
  }
  record.type = cursor.number<std::uint32_t>();
  record.offset = cursor.number<std::uint64_t>();
  return record;
}

Result<Encoding> encoding_of(const Record& record) {
  if (record.type == 0) return Encoding::kF32;
  if (record.type == 1) return Encoding::kF16;
  if (record.type == 30) return Encoding::kBf16;
  for (const BlockType& type : kBlockTypes) {
    if (type.gguf_id == record.type) return rows_encoding(type);
  }
  constexpr std::pair<std::uint32_t, std::string_view> kOthers[] = {
      {9, "Q8_1"},   {15, "Q8_K"},  {16, "IQ2_XXS"}, {17, "IQ2_XS"}, {18, "IQ3_XXS"}, {19, "IQ1_S"},
      {21, "IQ3_S"}, {22, "IQ2_S"}, {24, "I8"},      {25, "I16"},    {26, "I32"},     {27, "I64"},
      {28, "F64"},   {29, "IQ1_M"}, {40, "NVFP4"},   {43, "F8_E4M3"}};
  std::string name = formatted("number {}", record.type);
  for (const auto& [id, known] : kOthers) {
    if (id == record.type) name = known;
  }
  return fail(ErrorKind::kUnsupported,
              "tensor `{:.80}` has the type {}, which is not supported; choose a Q4_0, Q8_0, "
              "K-quant or IQ4 file",
              record.name, name);
}

Error damaged_gguf(const std::string& path, std::string_view how) {
  return fail(ErrorKind::kCorrupt, "{} is damaged: {}; download it again", path, how);
}

}  // namespace

bool is_gguf_file(const std::string& path) {
  if (path_status(path).kind != PathKind::kFile) return false;
  const Result<Mapping> mapping = Mapping::of_file(path);
  return mapping.ok() && mapping->starts_with(kGgufMagic);
}

std::vector<std::string> gguf_parts(const std::string& path) {
  constexpr std::string_view kPattern = "-00001-of-00001.gguf";
  constexpr std::size_t kDigits = 5;
  const std::size_t start = path.size() - kPattern.size();
  const std::size_t middle = start + kPattern.find("-of-");
  if (path.size() < kPattern.size() || path[start] != '-' || path.compare(middle, 4, "-of-") != 0) {
    return {path};
  }
  std::size_t count = 0;
  std::from_chars(&path[middle + 4], &path[middle + 4 + kDigits], count);
  std::vector<std::string> parts;
  for (std::size_t part = 1; part <= count; ++part) {
    parts.push_back(formatted("{}-{:05}{}", path.substr(0, start), part, path.substr(middle)));
  }
  return std::ranges::count(parts, path) == 1 ? parts : std::vector{path};
}

Result<GgufFile> GgufFile::open(const std::string& path) {
  GgufFile file;
  SEDUM_TRY(file.add_parts(path));
  return file;
}

Result<std::optional<GgufFile>> GgufFile::open_headers(const std::string& path) {
  GgufFile file;
  file.stand_in_row_.assign(kMaxColumns, 1);
  const Status status = file.add_parts(path);
  if (file.has_cut_header_) return std::optional<GgufFile>();
  SEDUM_TRY(status);
  return std::optional(std::move(file));
}

Status GgufFile::add_parts(const std::string& path) {
  const std::vector<std::string> parts = gguf_parts(path);
  for (const std::string& part : parts) {
    SEDUM_ASSIGN(Mapping mapping, Mapping::of_file(part));
    const Mapping& mapped = files_.emplace_back(std::move(mapping));
    SEDUM_TRY(add_part(mapped.bytes(), part));
    mapped.release(mapped.bytes());
  }
  if (const Json count = metadata().value("split.count", Json()); count > parts.size()) {
    return fail(ErrorKind::kInvalidArgument,
                "{} is one of {:.20} parts; keep them together, with names that end as in "
                "-00001-of-00002.gguf",
                path, dump_json(count));
  }
  return {};
}

Status GgufFile::add_part(Bytes bytes, const std::string& path) {
  const bool is_mapped = !files_.empty() && files_.back().data() == bytes.data();
  Cursor cursor(bytes, is_mapped ? &files_.back() : nullptr);
  if (text_of(cursor.take(kGgufMagic.size())) != kGgufMagic) {
    const bool is_pointer = is_lfs_pointer(bytes, is_mapped ? &files_.back() : nullptr);
    return fail(ErrorKind::kCorrupt, "{} is {}", path,
                is_pointer ? "only a Git LFS pointer; run `git lfs pull`" : "not a GGUF file");
  }
  if (const auto version = cursor.number<std::uint32_t>();
      version != 2 && version != 3 && cursor.problem().empty()) {
    return fail(ErrorKind::kUnsupported,
                "{} has GGUF version {}; Sedum reads little-endian 2 and 3", path, version);
  }
  const auto tensor_count = cursor.number<std::uint64_t>();
  const auto key_count = cursor.number<std::uint64_t>();
  cursor.require(tensor_count <= kMaxTensors && key_count <= kMaxKeys,
                 "it has too many tensors or keys");

  const Bytes metadata_bytes = bytes.subspan(cursor.offset());
  std::map<std::string, ArraySize> left_out;
  Json metadata = cursor.metadata(key_count, &left_out);
  std::vector<Record> records;
  while (records.size() < tensor_count && cursor.problem().empty())
    records.push_back(read_record(cursor));
  const Json alignment = metadata.value("general.alignment", Json(32U));
  cursor.require(alignment.is_number_unsigned() && alignment <= 1U << 30 &&
                     std::has_single_bit(alignment.get<std::uint64_t>()),
                 "its alignment is not a power of two");
  has_cut_header_ = cursor.problem() == kCutHeader;
  if (!cursor.problem().empty()) return damaged_gguf(path, cursor.problem());

  const Bytes body = bytes.subspan(std::min(bytes.size(), round_up(cursor.offset(), alignment)));
  for (const Record& record : records) {
    const Result<Encoding> encoding = encoding_of(record);
    if (!encoding.ok()) return about(path, encoding.error());
    Tensor tensor{*encoding, saturated_size(record.rows), saturated_size(record.columns)};
    const std::optional<Bytes> data =
        stand_in_row_.empty() ? slice(body, record.offset, tensor.bytes())
                              : Bytes(reinterpret_cast<const std::uint8_t*>(stand_in_row_.data()),
                                      stand_in_row_.size() * sizeof(float));
    if (!data) return damaged_gguf(path, formatted("it is truncated inside `{:.80}`", record.name));
    tensor.data = data->data();
    if (!fits_blocks(*encoding, record.columns) || !tensors_.emplace(record.name, tensor).second) {
      return damaged_gguf(path, formatted("`{:.80}` is misshapen or repeated", record.name));
    }
  }
  if (metadata_ == nullptr) {
    path_ = path;
    metadata_ = std::make_shared<const Json>(std::move(metadata));
    metadata_bytes_ = metadata_bytes;
    key_count_ = key_count;
    tokenizer_arrays_ = std::move(left_out);
  }
  return {};
}

Json GgufFile::whole_metadata() const {
  const Mapping* file = files_.empty() ? nullptr : files_.data();
  Json whole = Cursor(metadata_bytes_, file).metadata(key_count_, nullptr);
  if (file != nullptr) file->release(file->bytes());
  return whole;
}

}  // namespace sedum
