#include <nlohmann/json.hpp>

#include "base/json.h"
#include "base/utf8.h"
#include "support/testing.h"

namespace sedum {
namespace {

TEST(Utf8, AcceptsTheEdgesOfEachLength) {
  EXPECT_TRUE(check_utf8("\x7F\u0080\u07FF\u0800\uD7FF\uE000\U00010000\U0010FFFF", "it").ok());
}

TEST(Utf8, RefusesOverlongFormsSurrogatesAndFragments) {
  for (const std::string bad : {"\xC0\x80", "\xE0\x9F\xBF", "\xED\xA0\x80", "\xF0\x8F\xBF\xBF",
                                "\xF4\x90\x80\x80", "\x80", "\xE2\x82"}) {
    EXPECT_TRUE(fails_with(check_utf8("ab" + bad, "it"), ErrorKind::kInvalidArgument, "byte 2"));
  }
}

TEST(Json, ReadsAFileSavedOnWindows) {
  EXPECT_EQ(dump_json(must(parse_json("\xEF\xBB\xBF{\r\n\"b\": 1, \"a\": 2}\r\n\r\n"))),
            R"({"b":1,"a":2})");
}

TEST(Json, LimitsNestingButNotBracketsInStrings) {
  EXPECT_TRUE(fails_with(parse_json(std::string(100000, '[')), ErrorKind::kInvalidArgument, "128"));
  EXPECT_TRUE(parse_json("\"\\\"" + std::string(1000, '[') + "\"").ok());
}

template <typename Integer>
Integer integer_from(std::string_view text) {
  const Integer number = must(parse_json(text));
  return number;
}

TEST(Json, GivesAnyWholeNumberThatFitsItsInteger) {
  EXPECT_EQ(integer_from<std::uint64_t>("18446744073709551615"), UINT64_MAX);
  EXPECT_EQ(integer_from<std::int64_t>("-9223372036854775808"), INT64_MIN);
  EXPECT_EQ(integer_from<std::int32_t>("2147483647.0"), INT32_MAX);
  EXPECT_EQ(integer_from<std::int32_t>("-2147483648.0"), INT32_MIN);
  EXPECT_EQ(integer_from<std::size_t>("4e3"), 4000U);
}

TEST(Json, RefusesANumberThatItsIntegerCannotHold) {
  for (const char* text : {"2e30", "18446744073709551616", "-1", "-1.0", "2.5"})
    EXPECT_THROW(integer_from<std::uint64_t>(text), Json::type_error) << text;
  for (const char* text : {"2147483648", "2147483648.0", "-2147483649", "18446744073709551615"})
    EXPECT_THROW(integer_from<std::int32_t>(text), Json::type_error) << text;
  EXPECT_THROW(SortedJson::parse("[1, 256]").get<std::vector<std::uint8_t>>(), Json::type_error);
}

TEST(Json, SaysWhereTheSyntaxIsWrong) {
  EXPECT_TRUE(fails_with(parse_json("{\n\"a\": tru}"), ErrorKind::kInvalidArgument, "line 2"));
}

}  // namespace
}  // namespace sedum
