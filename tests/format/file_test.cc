#include <cstring>
#include <functional>

#include "base/checksum.h"
#include "format/reader.h"
#include "format/writer.h"
#include "support/testing.h"

namespace sedum {
namespace {

class SedumFile : public testing::Test {
 protected:
  void SetUp() override {
    ModelWriter writer;
    const auto add = [&](const char* name, Encoding encoding, Section section,
                         const char* residual) {
      const std::string bytes(encoded_bytes(encoding, 20, 40), name[0]);
      writer.add_tensor({name, encoding, 20, 40, section, 64, "balance", residual,
                         [=](const ModelWriter::Sink& sink) { return sink(bytes_of(bytes)); }});
    };
    add("rest", Encoding::kInt4Rows, Section::kGathered, "");
    add("weight", Encoding::kInt4Tiles, Section::kStreamed, "rest");
    writer.add_vector("balance", std::vector<float>(64, 2));
    writer.add_blob("config", "{}");
    must(writer.write(folder_ / "whole"));
    whole_ = must(read_file(folder_ / "whole", 1 << 20));
  }

  static Result<ModelFile> open(std::string_view content) {
    Mapping mapping = must(Mapping::zeroed(content.size()));
    std::ranges::copy(content, mapping.data());
    return ModelFile::open(std::move(mapping), "it");
  }

  // The file as a later version or a hostile tool might write it: edited, with a right checksum.
  Result<Tensor> weight_after(const std::function<void(FileHeader&, FileEntry&)>& edit) const {
    std::string bytes = whole_;
    auto header = read_unaligned<FileHeader>(bytes_of(bytes).data());
    const std::size_t end = sizeof header + header.entry_count * sizeof(FileEntry);
    auto entry = read_unaligned<FileEntry>(&bytes_of(bytes)[end - sizeof(FileEntry)]);
    edit(header, entry);
    std::memcpy(&bytes[end - sizeof entry], &entry, sizeof entry);
    std::memcpy(bytes.data(), &header, sizeof header);
    header.checksum = checksum(bytes_of(bytes).first(end + header.name_bytes).subspan(16));
    std::memcpy(bytes.data(), &header, sizeof header);
    SEDUM_ASSIGN(const ModelFile file, open(bytes));
    return file.tensor("weight");
  }

  TemporaryFolder folder_;
  std::string whole_;
};

TEST_F(SedumFile, GivesBackWhatWasWritten) {
  const ModelFile file = must(open(whole_));
  const Tensor weight = must(file.tensor("weight"));
  EXPECT_EQ(std::tuple(weight.rows, weight.columns, weight.hadamard_block), std::tuple(20, 40, 64));
  EXPECT_EQ(weight.data[weight.bytes() - 1], 'w');
  EXPECT_EQ(weight.residual[0], 'r');
  EXPECT_EQ(weight.smoothing[63], 2);
  EXPECT_EQ(weight.residual - weight.data, kSectionAlignment);
  EXPECT_EQ(text_of(*file.blob("config")), "{}");
  EXPECT_TRUE(file.verify().ok());
  EXPECT_TRUE(fails_with(file.tensor("other"), ErrorKind::kNotFound, "`other`"));
}

TEST_F(SedumFile, IsRefusedWhenCutAtAnyLength) {
  for (std::size_t length = 0; length < whole_.size(); ++length) {
    const char* cause = length < kMagic.size() ? "not a .sedum file" : "truncated";
    ASSERT_TRUE(fails_with(open({whole_.data(), length}), ErrorKind::kCorrupt, cause)) << length;
  }
}

TEST_F(SedumFile, IsRefusedWithAnyBitOfItsDirectoryFlipped) {
  const auto header = read_unaligned<FileHeader>(bytes_of(whole_).data());
  const std::size_t size =
      sizeof header + header.entry_count * sizeof(FileEntry) + header.name_bytes;
  for (std::size_t bit = 0; bit < 8 * size; ++bit) {
    std::string bytes = whole_;
    bytes[bit / 8] ^= static_cast<char>(1 << bit % 8);
    ASSERT_FALSE(open(bytes).ok()) << bit;
  }
}

TEST_F(SedumFile, NamesTheEntryThatIsDamaged) {
  whole_.back() ^= 1;
  EXPECT_TRUE(fails_with(must(open(whole_)).verify(), ErrorKind::kCorrupt, "`rest`"));
  whole_[whole_.rfind("{}")] ^= 1;
  EXPECT_TRUE(fails_with(open(whole_), ErrorKind::kCorrupt, "`config`"));
}

TEST_F(SedumFile, RefusesWhatALaterVersionAddsByName) {
  EXPECT_TRUE(fails_with(weight_after([](auto& header, auto&) { header.version = 2; }),
                         ErrorKind::kUnsupported, "format version 2"));
  EXPECT_TRUE(fails_with(weight_after([](auto&, auto& entry) { entry.encoding[3] = '7'; }),
                         ErrorKind::kUnsupported, "`int7-tiles`"));
  EXPECT_TRUE(fails_with(weight_after([](auto&, auto& entry) { entry.hadamard_block = 256; }),
                         ErrorKind::kUnsupported, "256"));
}

TEST_F(SedumFile, ChecksEveryRangeAndReference) {
  const std::function<void(FileEntry&)> edits[] = {
      [](auto& entry) { entry.offset = ~std::uint64_t{63}; },
      [](auto& entry) { entry.offset += 2; },
      [](auto& entry) { entry.size = ~std::uint64_t{0}; },
      [](auto& entry) { entry.rows = 33; },
      [](auto& entry) { entry.rows += std::uint64_t{1} << 63; },
      [](auto& entry) { entry.name_size = 1000; },
      [](auto& entry) { entry.smoothing = kNoEntry; },
      [](auto& entry) { entry.residual = 0; }};
  for (const auto& edit : edits) {
    EXPECT_TRUE(fails_with(weight_after([&](auto&, auto& entry) { edit(entry); }),
                           ErrorKind::kCorrupt, "damaged"));
  }
}

TEST_F(SedumFile, IsLeftAsItWasWhenWritingFails) {
  ModelWriter writer;
  writer.add_tensor(
      {.name = "a",
       .encoding = Encoding::kF32,
       .rows = 1,
       .columns = 1,
       .produce = [](const auto&) -> Status { return fail(ErrorKind::kIo, "full"); }});
  EXPECT_TRUE(fails_with(writer.write(folder_ / "whole"), ErrorKind::kIo, "full"));
  EXPECT_EQ(must(read_file(folder_ / "whole", 1 << 20)), whole_);
  EXPECT_EQ(folder_.entries(), 1U);
}

}  // namespace
}  // namespace sedum
