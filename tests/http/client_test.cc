#include "http/client.h"

#include "support/testing.h"

namespace sedum {
namespace {

// Asks for a file on hub.test, with a token for that origin, and returns the body.
Result<std::string> get(Transport transport) {
  const HttpClient client{std::move(transport), "secret", "https://hub.test"};
  std::string body;
  const auto append = [&](Bytes bytes) {
    body += text_of(bytes);
    return Status();
  };
  SEDUM_TRY(client.get(*Url::parse("https://hub.test/first/file"), {},
                       {.head = [](const HttpHead&) { return Status(); }, .body = append}));
  return body;
}

// The first address redirects to `location`, and every other answers with the token that it got.
Result<std::string> token_after_redirect(const std::string& location) {
  return get([&](const HttpRequest& request, HttpResponse& response) {
    if (request.url.ends_with("/first/file")) {
      EXPECT_FALSE(response.start({302, {{"Location", location}}}));
      EXPECT_FALSE(response.write(bytes_of("moved")));
    } else if (response.start({.status = 200})) {
      response.write(bytes_of(HttpHead{0, request.headers}.header("authorization")));
    }
  });
}

TEST(HttpClient, TheTokenFollowsRedirectsOnlyWithinItsOrigin) {
  for (const std::string place : {"/cache", "cache", "//hub.test", "HTTPS://HUB.test:443"}) {
    EXPECT_EQ(must(token_after_redirect(place + "/file")), "Bearer secret") << place;
  }
  for (const std::string place : {"https://cdn.test", "//cdn.hub.test", "https://hub.test:444",
                                  "https://hub.test.cdn.test", "https://hub.test@cdn.test"}) {
    EXPECT_EQ(must(token_after_redirect(place + "/file")), "") << place;
  }
}

TEST(HttpClient, RedirectsStayOnTheWebEncryptedAndFinite) {
  const auto refused = [&](const std::string& location, std::string_view words) {
    return fails_with(token_after_redirect(location), ErrorKind::kUnsupported, words);
  };
  EXPECT_TRUE(refused("http://hub.test/file", "not encrypted"));
  EXPECT_TRUE(refused("file:///file", "not a web address"));
  EXPECT_TRUE(refused("/a\r\nHeader: b", "not a web address"));
  EXPECT_TRUE(refused("", "not a web address"));
  EXPECT_TRUE(refused("file", "more than 10 times"));
}

TEST(HttpClient, ATransportThatBreaksItsContractIsReported) {
  const auto silent = [](const HttpRequest&, HttpResponse&) {};
  EXPECT_TRUE(fails_with(get(silent), ErrorKind::kInvalidArgument, "without a response"));
  const auto out_of_order = [](const HttpRequest&, HttpResponse& response) {
    EXPECT_FALSE(response.write(bytes_of("early")));
    EXPECT_FALSE(response.start({.status = 200}));
  };
  EXPECT_TRUE(fails_with(get(out_of_order), ErrorKind::kInvalidArgument, "before starting"));
}

TEST(Url, AMessageNamesTheHostWithoutItsPassword) {
  EXPECT_EQ(Url::parse("https://me:secret@Hub.test:8443/a?signature=b")->host(), "hub.test:8443");
}

}  // namespace
}  // namespace sedum
