#include "http/url.h"
#include "store/fake_hub.h"

namespace sedum::store {
namespace {

class HubTest : public StoreTest {
 protected:
  // Sends the request for the weights to `location`, and returns the token that arrives there.
  Result<std::string> token_after_redirect(const std::string& location) {
    settings.token = "secret";
    hub.tamper_with(hub.commit + "/model.safetensors",
                    [&](Served& served) { served = {302, {{"Location", location}}, "moved"}; });
    SEDUM_ASSIGN(const std::string path, pull());
    EXPECT_EQ(read(path), "int4" + weights);
    SEDUM_TRY(store().remove(kName, ""));
    return header_of(hub.requests.back(), "authorization");
  }
};

TEST_F(HubTest, TheTokenFollowsRedirectsOnlyWithinItsOrigin) {
  for (const std::string place : {"/cache", "cache", "//hub.test", "HTTPS://HUB.test:443"}) {
    EXPECT_EQ(must(token_after_redirect(place + "/model.safetensors")), "Bearer secret") << place;
  }
  for (const std::string place : {"https://cdn.test", "//cdn.hub.test", "https://hub.test:444",
                                  "https://hub.test.cdn.test", "https://hub.test@cdn.test"}) {
    EXPECT_EQ(must(token_after_redirect(place + "/model.safetensors")), "") << place;
  }
}

TEST_F(HubTest, RedirectsStayOnTheWebEncryptedAndFinite) {
  const auto refused = [&](const std::string& location, std::string_view words) {
    return fails_with(token_after_redirect(location), ErrorKind::kUnsupported, words);
  };
  EXPECT_TRUE(refused("http://hub.test/model.safetensors", "not encrypted"));
  EXPECT_TRUE(refused("file:///model.safetensors", "not a web address"));
  EXPECT_TRUE(refused("/a\r\nHeader: b", "not a web address"));
  EXPECT_TRUE(refused("", "not a web address"));
  EXPECT_TRUE(refused("model.safetensors", "more than 10 times"));
}

TEST_F(HubTest, EachRefusalSaysWhatToDoAndIsNotRetried) {
  const std::pair<Served, const char*> cases[] = {
      {{401}, "if it is private, set HF_TOKEN"},
      {{404}, "check the name"},
      {{403}, "denies access"},
      {{401, {{"X-Error-Code", "GatedRepo"}}}, "accept its terms at https://hub.test/Owner/Model"},
  };
  for (const auto& refusal : cases) {
    hub.requests.clear();
    hub.tamper = [&](const HttpRequest&, Served& served) { served = refusal.first; };
    EXPECT_TRUE(fails_with(pull(), ErrorKind::kNotFound, refusal.second));
    EXPECT_EQ(hub.requests.size(), 1);
    EXPECT_EQ(entries(), 0);
  }
}

TEST_F(HubTest, AServerErrorIsRetriedAFewTimes) {
  int failures_left = 100;
  hub.tamper = [&](const HttpRequest&, Served& served) {
    if (failures_left-- > 0) served = {.status = 503};
  };
  EXPECT_TRUE(fails_with(pull(), ErrorKind::kNetwork, "HTTP 503"));
  failures_left = 3;
  EXPECT_EQ(read(must(pull())), "int4" + weights);
}

TEST_F(HubTest, AnswersThatAreNotTheHubsAreRefused) {
  for (const char* body : {"<html>Sign in</html>", "[]", R"({"sha": "../../outside"})"}) {
    hub.tamper_with("/revision/main", [&](Served& served) { served.body = body; });
    EXPECT_TRUE(fails_with(pull(), ErrorKind::kCorrupt, "HF_ENDPOINT")) << body;
  }
  for (const char* body : {"{}", R"([{"type": "file", "path": "config.json", "size": -1}])"}) {
    hub.tamper_with(hub.commit, [&](Served& served) { served.body = body; });
    EXPECT_TRUE(fails_with(pull(), ErrorKind::kCorrupt, "HF_ENDPOINT")) << body;
  }
}

TEST_F(HubTest, AListingIsReadToItsLastPageOnTheSameServer) {
  hub.tamper_with(hub.commit, [](Served& served) {
    served = {200, {{"Link", R"(<https://upstream.test/tree/x?cursor=2>; rel="next")"}}, "[]"};
  });
  EXPECT_EQ(read(must(pull())), "int4" + weights);
  EXPECT_EQ(hub.requests.at(2).url, "https://hub.test/tree/x?cursor=2");
}

TEST_F(HubTest, AnEndpointMayHaveAPath) {
  settings.endpoint = "http://mirror.test:8080/hub/";
  must(pull());
  EXPECT_EQ(hub.requests.at(0).url, settings.endpoint + "api/models/Owner/Model/revision/main");
}

TEST_F(HubTest, BadSettingsAreNamed) {
  settings.token = "a\r\nHeader: b";
  EXPECT_TRUE(fails_with(pull(), ErrorKind::kInvalidArgument, "HF_TOKEN"));
  settings.endpoint = "hub.test";
  EXPECT_TRUE(fails_with(pull(), ErrorKind::kInvalidArgument, "HF_ENDPOINT"));
  settings.transport = nullptr;
  EXPECT_TRUE(fails_with(pull(), ErrorKind::kNotFound, "no transport"));
}

TEST_F(HubTest, ATransportThatBreaksItsContractIsReported) {
  settings.transport = [](const HttpRequest&, HttpResponse&) {};
  EXPECT_TRUE(fails_with(pull(), ErrorKind::kInvalidArgument, "without a response"));
  settings.transport = [](const HttpRequest&, HttpResponse& response) {
    EXPECT_FALSE(response.write(bytes_of("early")));
    EXPECT_FALSE(response.start({.status = 200}));
  };
  EXPECT_TRUE(fails_with(pull(), ErrorKind::kInvalidArgument, "before starting"));
}

TEST(Url, AMessageNamesTheHostWithoutItsPassword) {
  EXPECT_EQ(Url::parse("https://me:secret@Hub.test:8443/a?signature=b")->host(), "hub.test:8443");
}

}  // namespace
}  // namespace sedum::store
