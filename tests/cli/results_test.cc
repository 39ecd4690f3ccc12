// Reads every typed result from the real library, so that a key which it renames fails here. A key
// that must be present fails by throwing, and so only those that may be absent need an assertion.
// test_wrapper.py makes the models, in the folder that SEDUM_TEST_FILES names.
#include "sedum/results.hpp"

#include <gtest/gtest.h>

#include <cstdlib>
#include <fstream>
#include <sstream>

namespace sedum {
namespace {

class TypedResults : public testing::Test {
 protected:
  void SetUp() override {
    const char* given = std::getenv("SEDUM_TEST_FILES");
    if (given == nullptr) GTEST_SKIP() << "pytest runs this, with a model";
    folder_ = given;
  }

  std::string file(const char* name) const { return folder_ + "/" + name; }
  Model open(const char* name) const { return Model(file(name), {.threads = 1}); }

 private:
  std::string folder_;
};

// The events of one reply, by type.
template <typename... Types>
struct Gathered {
  template <typename T>
  const std::vector<T>& all() const {
    return std::get<std::vector<T>>(lists);
  }

  std::tuple<std::vector<Types>...> lists;
  std::string text;
};

template <typename... Types>
Gathered<Types...> gather(Reply& reply, std::variant<Types...> (*parse_event)(const Event&)) {
  Gathered<Types...> events;
  const auto keep = [&]<typename T>(const T& typed) {
    if constexpr (std::is_same_v<T, TextDelta>) events.text += typed.text;
    std::get<std::vector<T>>(events.lists).push_back(typed);
  };
  for (const Event& event : reply) std::visit(keep, parse_event(event));
  return events;
}

constexpr std::string_view kToolRequest = R"({
  "messages": [{"role": "user", "content": "hi"}], "tool_choice": "required",
  "parallel_tool_calls": false,
  "tools": [{"type": "function", "function": {"name": "pick", "parameters": {
    "type": "object", "properties": {"n": {"const": 2}}, "required": ["n"],
    "additionalProperties": false}}}]})";

TEST(ParsingResults, UnknownKeysAndEnumeratorsAreKeptButIgnored) {
  const std::string text =
      R"({"served_by":"moon","confidence":null,"reason":"","code":"","new":1})";
  const auto route = parse<WithJson<Route>>(text);
  EXPECT_EQ(route.served_by, ServedBy::kOther);
  EXPECT_EQ(route.served_by.name, "moon");
  EXPECT_FALSE(route.confidence || route.model);
  EXPECT_EQ(route.json.dump(), text);
  const Event later{static_cast<EventKind>(1000), "not JSON"};
  EXPECT_TRUE(std::holds_alternative<std::monostate>(parse_chat_event(later)));
  EXPECT_TRUE(std::holds_alternative<std::monostate>(parse_speech_event(later)));
}

TEST(ParsingResults, AnotherKindOfResultIsRefused) {
  for (const char* text : {R"({"start":1})", R"({"start":1,"end":"2"})", "[]", "{", "null"}) {
    EXPECT_THROW(parse<TimeSpan>(text), Exception) << text;
  }
  EXPECT_THROW(parse<std::vector<std::size_t>>("7"), Exception);
}

TEST(ParsingResults, TheDeviceAndTheCatalogueAreDescribed) {
  const auto device = parse<DeviceInfo>(describe_device());
  EXPECT_EQ(std::ranges::count(device.available_kernels, device.kernels), 1);
  const auto catalogue = parse<std::vector<CatalogueEntry>>(describe_catalogue());
  const auto sees = [](const CatalogueEntry& entry) { return entry.takes_images == true; };
  EXPECT_TRUE(std::ranges::any_of(catalogue, sees));
  for (const CatalogueEntry& entry : catalogue) EXPECT_NE(entry.task, Task::kOther) << entry.name;
}

TEST_F(TypedResults, ModelsAreDescribed) {
  const Model model = open("chat.sedum");
  const auto chat = parse<ModelInfo>(model.describe());
  EXPECT_EQ(chat.task, Task::kChat);
  EXPECT_EQ(chat.vocabulary_size, model.vocabulary_size());
  EXPECT_FALSE(chat.placement.empty() || chat.sampling.empty() || chat.dimensions);
  EXPECT_GT(parse<DeviceLimits>(model.measure_limits()).bytes_per_second, 0);
  EXPECT_EQ(parse<RenderedPrompt>(model.render(R"({"prompt": "the"})")).text, "the");

  const auto embedder = parse<ModelInfo>(open("embedder.sedum").describe());
  EXPECT_EQ(embedder.task, Task::kEmbed);
  EXPECT_TRUE(embedder.dimensions && embedder.pooling && embedder.normalized && embedder.prompts);
  EXPECT_EQ(parse<ModelInfo>(open("speech.sedum").describe()).task, Task::kSpeech);

  const auto stored = parse<std::vector<StoredModel>>(Store({.folder = file("store")}).list());
  ASSERT_EQ(stored.size(), 1);
  EXPECT_TRUE(stored[0].complete && stored[0].is_default);
}

TEST_F(TypedResults, AStreamAddsUpToItsCompletion) {
  Reply reply = Session(open("chat.sedum")).generate(R"({"prompt": "the", "max_tokens": 5,
      "ignore_eos": true, "logprobs": true, "top_logprobs": 2, "seed": 7, "private": true})");
  const auto events = gather(reply, parse_chat_event);
  const Completion& done = events.all<Completion>().at(0);
  EXPECT_EQ(done.text, events.text);
  EXPECT_EQ(done.finish_reason, FinishReason::kLength);
  EXPECT_EQ(done.usage.completion_tokens, events.all<Logprobs>().size());
  EXPECT_EQ(done.seed, 7);
  EXPECT_EQ(done.route.served_by, ServedBy::kDevice);
  EXPECT_TRUE(done.is_private && parse<ReplyOrigin>(reply.describe()).is_private);
  EXPECT_TRUE(events.all<Logprobs>().at(0).id && events.all<Logprobs>()[0].top_logprobs.at(1).id);
}

TEST_F(TypedResults, ToolCallsArriveInPiecesAndWhole) {
  Reply reply = Session(open("chat.sedum")).generate(kToolRequest);
  const auto events = gather(reply, parse_chat_event);
  const Completion& done = events.all<Completion>().at(0);
  EXPECT_EQ(done.finish_reason, FinishReason::kToolCalls);
  EXPECT_EQ(events.all<ToolCallDelta>().at(0).id, done.tool_calls.at(0).id);
  EXPECT_EQ(events.all<ToolCallDelta>().at(0).name, "pick");
  std::string arguments;
  for (const ToolCallDelta& delta : events.all<ToolCallDelta>()) arguments += delta.arguments;
  EXPECT_EQ(Json::parse(arguments), done.tool_calls[0].arguments);
}

TEST_F(TypedResults, ACloudsAnswerNamesItsModelAndKeepsItsOwnData) {
  const auto answer = [](const HttpRequest& /*request*/, HttpResponse& response) {
    response.start(200);
    response.write(
        R"(data: {"model":"big","choices":[{"delta":{"reasoning_content":"hm",)"
        R"("tool_calls":[{"index":0,"id":"c",)"
        R"("function":{"name":"pick","arguments":"{\"n\":2}"},"extra_content":{"sign":1}}]},)"
        R"("finish_reason":"tool_calls"}]})"
        "\n\ndata: [DONE]\n\n");
  };
  const Router router({.url = "https://cloud.test/v1", .model = "big", .transport = answer});
  Json request = Json::parse(kToolRequest);
  request["route"] = "cloud";
  Session session(open("chat.sedum"));
  Reply reply = router.generate(session, request.dump());
  const auto events = gather(reply, parse_chat_event);
  const Completion& done = events.all<Completion>().at(0);
  EXPECT_EQ(done.route.served_by, ServedBy::kCloud);
  EXPECT_EQ(done.route.model, "big");
  EXPECT_EQ(done.reasoning, "hm");
  EXPECT_EQ(events.all<ReasoningDelta>().size(), 1);
  EXPECT_TRUE(done.tool_calls.at(0).extra_content &&
              events.all<ToolCallDelta>().at(0).extra_content);
  EXPECT_EQ(parse<ReplyOrigin>(reply.describe()).model, "big");
  router.set_online(false);
  EXPECT_EQ(parse<RouterInfo>(router.describe()).obstacle, "offline");
}

TEST_F(TypedResults, ATranscriptHasSegmentsAndWords) {
  Reply reply = transcribe(open("speech.sedum"), Recording(file("spoken.wav")),
                           {.request = R"({"timestamps": true})"});
  const auto events = gather(reply, parse_speech_event);
  const Transcript& done = events.all<Transcript>().at(0);
  const Segment& first = events.all<Segment>().at(0);
  EXPECT_EQ(done.finish_reason, FinishReason::kStop);
  EXPECT_TRUE(done.text.value().starts_with(first.text));
  EXPECT_TRUE(first.text.starts_with(first.words.value().at(0).word));
  EXPECT_TRUE(first.route.confidence && events.all<SpeechProgress>().at(0).share);
}

TEST_F(TypedResults, AnIndexReportsWhatItHolds) {
  const Model model = open("embedder.sedum");
  const std::vector<std::string> texts{"an owl"};
  const Embeddings vectors = embed(model, texts);
  EXPECT_EQ(parse<EmbeddingUsage>(vectors.usage).dimensions, vectors.dimensions);

  const Index index(file("index"), {.model = model, .creates = true});
  EXPECT_EQ(parse<AddReport>(index.add_text("a.md", "# Owls\nThey hunt.")).added, 1);
  EXPECT_EQ(parse<IndexInfo>(index.describe()).documents, 1);
  EXPECT_EQ(parse<std::vector<IndexedDocument>>(index.list()).at(0).source, "a.md");
  EXPECT_EQ(parse<std::vector<SearchHit>>(index.search("hunt")).at(0).heading, "Owls");
  const std::string grounded = index.ground(R"({"messages": [{"role": "user", "content": "a"}]})");
  EXPECT_EQ(parse<GroundedRequest>(grounded).sources.at(0).source, "a.md");
  EXPECT_EQ(parse<RemoveReport>(index.remove("a.md")).sources.at(0), "a.md");
}

TEST_F(TypedResults, ACalibrationIsReported) {
  std::ostringstream examples;
  examples << std::ifstream(file("examples.jsonl")).rdbuf();
  const auto report = parse<CalibrationReport>(
      calibrate(open("chat.sedum"), examples.str(), {.path = file("fit.json"), .max_tokens = 1}));
  EXPECT_EQ(report.path, file("fit.json"));
  EXPECT_EQ(report.curve.at(report.curve.size() - 1).cloud_share, 1);
}

TEST_F(TypedResults, ErrorsCarryTheirFigures) {
  const auto error_of = [](const auto& work) {
    try {
      work();
    } catch (const Exception& error) {
      return error;
    }
    return Exception(SEDUM_ERROR_INTERNAL, "it did not fail");
  };
  const Json request{{"prompt", std::vector<Token>(70, 1)}};
  const Exception too_long = error_of(
      [&] { std::ignore = Session(open("chat.sedum"), {.context = 64}).generate(request.dump()); });
  EXPECT_EQ(too_long.prompt_tokens(), 70);
  EXPECT_EQ(too_long.needed_ceiling(), 0);

  const auto reserve = [] { const MemoryReservation reservation(100 << 20); };
  set_memory_ceiling(20 << 20);
  const std::uint64_t needed = error_of(reserve).needed_ceiling();
  set_memory_ceiling(needed - (1 << 20));
  EXPECT_THROW(reserve(), Exception);
  set_memory_ceiling(needed);
  EXPECT_NO_THROW(reserve());
  set_memory_ceiling(0);
}

}  // namespace
}  // namespace sedum
