#include <fstream>

#include "store/fake_hub.h"

namespace sedum::store {
namespace {

using Ranges = std::vector<std::string>;
using TransferTest = StoreTest;

const std::string kWeights = "model.safetensors";

TEST(Digest, MatchesSha256sumAndGitHashObject) {
  EXPECT_EQ(digest_of(DigestKind::kSha256, "abc"),
            "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad");
  EXPECT_EQ(digest_of(DigestKind::kGitBlob, "hello\n"), "ce013625030ba8dba906f756967f9e9ca394464a");
}

TEST_F(TransferTest, ACancelledPullResumesWhereItStopped) {
  EXPECT_TRUE(fails_with(pull_until(300), ErrorKind::kCancelled, "cancelled"));
  EXPECT_EQ(read(must(pull())), "int4" + weights);
  EXPECT_EQ(hub.ranges_of(kWeights), (Ranges{"", "bytes=300-"}));
  EXPECT_EQ(hub.ranges_of("config.json").size(), 1);
}

TEST_F(TransferTest, KeepsGoingWhileEveryDroppedConnectionBringsSomething) {
  hub.tamper_with(kWeights, [](Served& served) { served.drop_after = 50; });
  EXPECT_EQ(read(must(pull())), "int4" + weights);
  EXPECT_EQ(hub.ranges_of(kWeights).size(), 20);
}

TEST_F(TransferTest, ABodyThatEndsEarlyWithoutAnErrorIsResumed) {
  hub.tamper_with(kWeights, [](Served& served) { served.body = served.body.substr(0, 600); });
  EXPECT_EQ(read(must(pull())), "int4" + weights);
  EXPECT_EQ(hub.ranges_of(kWeights), (Ranges{"", "bytes=600-"}));
}

TEST_F(TransferTest, StartsAgainIfTheServerIgnoresTheRange) {
  EXPECT_FALSE(pull_until(300).ok());
  hub.tamper_with(kWeights, [&](Served& served) { served = {.body = weights}; });
  EXPECT_EQ(read(must(pull())), "int4" + weights);
  EXPECT_EQ(hub.ranges_of(kWeights).size(), 2);
}

TEST_F(TransferTest, GivesUpOnAServerThatIgnoresRangesAndAlwaysDrops) {
  hub.tamper_with(kWeights, [&](Served& served) { served = {.body = weights, .drop_after = 500}; });
  EXPECT_TRUE(fails_with(pull(), ErrorKind::kNetwork, "lost the connection to hub.test"));
}

TEST_F(TransferTest, StartsAgainIfTheRangeIsRefusedOrWrong) {
  for (const Served& wrong :
       {Served{.status = 416}, Served{206, {{"Content-Range", "bytes 3000-3999/4000"}}, weights}}) {
    hub.requests.clear();
    hub.tamper_with(kWeights, [&](Served& served) {
      if (served.status == 206) served = wrong;
    });
    EXPECT_FALSE(pull_until(300).ok());
    EXPECT_EQ(read(must(pull())), "int4" + weights);
    EXPECT_EQ(hub.ranges_of(kWeights), (Ranges{"", "bytes=300-", ""}));
    must(store().remove(kName, ""));
  }
}

TEST_F(TransferTest, AFlippedByteIsNeverConvertedOrKept) {
  for (const char* file : {"config.json", "model.safetensors"}) {
    hub.tamper_with(file, [](Served& served) { served.body[1] ^= 1; });
    EXPECT_TRUE(fails_with(pull(), ErrorKind::kCorrupt, "checksum")) << file;
  }
  EXPECT_TRUE(converted.empty());
  hub.tamper = nullptr;
  EXPECT_EQ(read(must(pull())), "int4" + weights);
  EXPECT_EQ(hub.ranges_of(kWeights), (Ranges{"", "", ""}));
}

TEST_F(TransferTest, DamageToAPartialFileIsRepaired) {
  EXPECT_FALSE(pull_until(300).ok());
  std::ofstream(must(store().list()).at(0).path + "/" + kWeights) << "garbage";
  EXPECT_EQ(read(must(pull())), "int4" + weights);
}

TEST_F(TransferTest, ADownloadOfAnOlderCommitIsNotResumed) {
  EXPECT_FALSE(pull_until(300).ok());
  hub.commit = std::string(40, 'b');
  hub.files[kWeights] = std::string(500, 'x');
  EXPECT_EQ(read(must(pull())), "int4" + hub.files[kWeights]);
  EXPECT_EQ(hub.ranges_of(kWeights), (Ranges{"", ""}));
  EXPECT_EQ(must(store().list()).size(), 1);
}

TEST_F(TransferTest, StopsAtTheListedSize) {
  hub.tamper_with(kWeights, [](Served& served) { served.body += "more"; });
  EXPECT_TRUE(fails_with(pull(), ErrorKind::kCorrupt, "longer than its listed size"));
}

TEST_F(TransferTest, AnEmptyFileNeedsNoRequest) {
  hub.files["chat_template.jinja"] = "";
  must(pull());
  EXPECT_EQ(converted.at(0).at(0), "chat_template.jinja");
  EXPECT_TRUE(hub.ranges_of("chat_template.jinja").empty());
}

TEST_F(TransferTest, ADownloadThatCannotFitIsNotBegun) {
  hub.tamper_with(hub.commit, [](Served& served) {
    Json listing = Json::parse(served.body);
    for (Json& entry : listing) {
      if (entry.contains("lfs")) entry["lfs"]["size"] = std::uint64_t{1} << 62;
    }
    served.body = listing.dump();
  });
  EXPECT_TRUE(fails_with(pull(), ErrorKind::kIo, "free some disk space"));
  EXPECT_TRUE(hub.ranges_of(kWeights).empty());
}

}  // namespace
}  // namespace sedum::store
