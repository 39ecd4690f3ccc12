#include "store/fake_hub.h"

namespace sedum::store {
namespace {

using HubTest = StoreTest;

TEST_F(HubTest, TheTokenGoesToTheHubAndNotToItsCdn) {
  settings.token = "secret";
  hub.tamper_with(hub.commit + "/model.safetensors", [](Served& served) {
    served = {302, {{"Location", "https://cdn.test/model.safetensors"}}, "moved"};
  });
  EXPECT_EQ(read(must(pull())), "int4" + weights);
  EXPECT_EQ(header_of(hub.requests.front(), "authorization"), "Bearer secret");
  EXPECT_EQ(header_of(hub.requests.back(), "authorization"), "");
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

TEST_F(HubTest, TheWaitThatALimitAsksForIsAnnouncedOrRefused) {
  const auto outcome = [&](const HttpHeader& header) {
    hub.tamper_with("model.safetensors", [&](Served& served) { served = {429, {header}}; });
    std::string note;
    const Progress cancel_at_note = [&](auto stage, auto item, auto...) {
      if (stage == "note") note = item;
      return note.empty();
    };
    const Result<std::string> path = store().pull(kName, {.progress = cancel_at_note});
    return note.empty() ? path.error().message : note;
  };
  EXPECT_EQ(outcome({"RateLimit", R"("api";r=9;t=5, "resolvers"; r=0; t=55)"}),
            "The server asks for a wait of 56 s.");
  EXPECT_EQ(outcome({"Retry-After", "120"}), "The server asks for a wait of 120 s.");
  EXPECT_TRUE(outcome({"Retry-After", "86400"}).ends_with("(it asks for a wait of 86400 s)"));
  for (const HttpHeader& no_wait : {HttpHeader{"RateLimit", R"("api";r=3;t=55)"},
                                    HttpHeader{"Retry-After", "Wed, 21 Oct 2015 07:28:00 GMT"}}) {
    EXPECT_TRUE(outcome(no_wait).ends_with("try again later"));
  }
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
  settings.token = "";
  settings.endpoint = "hub.test";
  EXPECT_TRUE(fails_with(pull(), ErrorKind::kInvalidArgument, "HF_ENDPOINT"));
  settings.transport = nullptr;
  EXPECT_TRUE(fails_with(pull(), ErrorKind::kNotFound, "no transport"));
}

}  // namespace
}  // namespace sedum::store
