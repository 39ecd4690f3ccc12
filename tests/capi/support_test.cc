#include "capi/support.h"

#include "support/testing.h"

namespace sedum::capi {
namespace {

std::pair<sedum_error_kind, std::string> take(sedum_error* error) {
  std::pair<sedum_error_kind, std::string> taken(sedum_error_get_kind(error),
                                                 sedum_error_get_message(error).data);
  sedum_error_release(error);
  return taken;
}

TEST(Guarded, GivesOneLineOfValidUtf8) {
  const auto [kind, message] =
      take(guarded([]() -> Status { return Error{ErrorKind::kIo, "a\nb\x1b\u009b\xff é"}; }));
  EXPECT_EQ(kind, SEDUM_ERROR_IO);
  EXPECT_EQ(message, "a b  \uFFFD é");
}

TEST(Guarded, LetsNoExceptionThrough) {
  EXPECT_EQ(take(guarded([]() -> Status { throw std::logic_error("why"); })).second, "why");
  EXPECT_EQ(take(guarded([]() -> Status { throw 1; })).first, SEDUM_ERROR_INTERNAL);
  for (int repeat = 0; repeat < 2; ++repeat) {
    EXPECT_EQ(take(guarded([]() -> Status { throw std::bad_alloc(); })).first,
              SEDUM_ERROR_OUT_OF_MEMORY);
  }
}

TEST(Buffer, IsAlignedAndEndsInANul) {
  for (const std::size_t size : {0, 1, 32}) {
    const std::string text(size, 'x');
    sedum_buffer* buffer = make_buffer(text);
    const auto* data = static_cast<const char*>(sedum_buffer_data(buffer));
    EXPECT_EQ(data, text);
    EXPECT_EQ(sedum_buffer_size(buffer), size);
    EXPECT_EQ(reinterpret_cast<std::uintptr_t>(data) % alignof(std::max_align_t), 0U);
    sedum_buffer_release(buffer);
  }
}

TEST(Strings, AreRefusedWhenTheyCannotMeanWhatTheySay) {
  EXPECT_EQ(must(read_text({nullptr, 0}, "text")), "");
  EXPECT_TRUE(fails_with(read_text({nullptr, 1}, "text"), ErrorKind::kInvalidArgument, "`text`"));
  EXPECT_TRUE(fails_with(read_path({"a\0b", 3}, "path"), ErrorKind::kInvalidArgument, "NUL"));
}

TEST(Options, AreReadFromOlderAndNewerApps) {
  struct {
    sedum_session_options known{.size = sizeof(std::size_t), .context = 7};
    std::size_t added = 0;
  } given;
  EXPECT_EQ(must(read_options(&given.known)).context, 0U);
  given.known.size = sizeof given;
  EXPECT_EQ(must(read_options(&given.known)).context, 7U);
  given.added = 1;
  EXPECT_TRUE(fails_with(read_options(&given.known), ErrorKind::kUnsupported, "update"));
  given.known.size = 0;
  EXPECT_TRUE(fails_with(read_options(&given.known), ErrorKind::kInvalidArgument, "`size`"));
}

}  // namespace
}  // namespace sedum::capi
