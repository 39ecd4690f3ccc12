#include "foreign/text.h"

#include "base/bytes.h"
#include "platform/memory_budget.h"
#include "support/testing.h"

namespace sedum {
namespace {

std::string hex_digest(const sedum_foreign_hasher* hasher) {
  std::uint8_t digest[32];
  const std::size_t size = sedum_foreign_hasher_digest(hasher, digest);
  std::string hex;
  for (const std::uint8_t byte : Bytes(digest, size)) hex += formatted("{:02x}", byte);
  return hex;
}

TEST(Foreign, HashesGoOnAfterADigest) {
  const std::pair<int, const char*> cases[] = {
      {160, "a9993e364706816aba3e25717850c26c9cd0d89d"},
      {256, "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad"}};
  for (const auto& [bits, abc] : cases) {
    sedum_foreign_hasher* hasher = sedum_foreign_hasher_new(bits);
    sedum_foreign_hasher_update(hasher, nullptr, 0);
    sedum_foreign_hasher_update(hasher, bytes_of("a").data(), 1);
    EXPECT_NE(hex_digest(hasher), abc);
    sedum_foreign_hasher_update(hasher, bytes_of("bc").data(), 2);
    EXPECT_EQ(hex_digest(hasher), abc);
    sedum_foreign_hasher_free(hasher);
  }
  EXPECT_EQ(sedum_foreign_hasher_new(512), nullptr);
}

TEST(Foreign, InvalidUtf8IsAnError) {
  const Regex regex = must(Regex::compile("a"));
  EXPECT_TRUE(fails_with(regex.find_all("\xFF"), ErrorKind::kInvalidArgument, "utf-8"));
  EXPECT_TRUE(fails_with(normalize_unicode(SEDUM_FOREIGN_NFC, "\xFF"), ErrorKind::kInvalidArgument,
                         "utf-8"));
}

TEST(Foreign, APatternThatBacktracksWithoutEndGivesUp) {
  const Regex regex = must(Regex::compile(R"((?:(a|aa)(?=a)|a)+\1b)"));
  EXPECT_TRUE(fails_with(regex.find_all(std::string(100, 'a') + "cb"), ErrorKind::kInvalidArgument,
                         "backtracking"));
}

TEST(JinjaTemplate, TellsARefusalFromARunawayAndFromALongConversation) {
  const auto render = [](std::string_view source, int messages) {
    std::string variables = R"({"messages": [0)";
    for (int count = 1; count < messages; ++count) variables += ",0";
    return must(JinjaTemplate::compile(source)).render(variables + "]}");
  };
  EXPECT_TRUE(
      fails_with(render("{{ raise_exception('No') }}", 500), ErrorKind::kInvalidArgument, "No"));
  EXPECT_TRUE(fails_with(render("{{ 'x' * 10**9 }}", 1), ErrorKind::kUnsupported, "memory"));
  EXPECT_TRUE(fails_with(render("{{ 'x' * 10**9 }}", 500), ErrorKind::kContextFull, "memory"));
}

TEST(JinjaTemplate, KeepsToTheMemoryCeiling) {
  const JinjaTemplate jinja = must(JinjaTemplate::compile("{{ ('x' * size) | length }}"));
  MemoryBudget& budget = MemoryBudget::shared();
  ASSERT_TRUE(budget.set_ceiling(MemoryBudget::kAllowance + (4 << 20)).ok());
  const Result<std::string> small = jinja.render(R"({"size": 1000})");
  const Result<std::string> large = jinja.render(R"({"size": 4000000})");
  ASSERT_TRUE(budget.set_ceiling(0).ok());
  EXPECT_EQ(must(Result(small)), "1000");
  EXPECT_TRUE(fails_with(large, ErrorKind::kOutOfMemory, "the least that would do"));
  EXPECT_EQ(must(jinja.render(R"({"size": 4000000})")), "4000000");
}

}  // namespace
}  // namespace sedum
