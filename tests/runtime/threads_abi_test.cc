// What other threads may do to a reply in progress. These are for ThreadSanitizer above all.
#include <cmath>
#include <sedum/sedum.hpp>
#include <thread>

#include "format/settings.h"
#include "format/writer.h"
#include "models/families.h"
#include "text/tiny_tokenizer.h"

namespace sedum::test {
namespace {

constexpr std::string_view kConfig = R"({"model_type": "lfm2", "vocab_size": 270, "hidden_size": 16,
  "intermediate_size": 16, "block_auto_adjust_ff_dim": false, "num_hidden_layers": 2,
  "num_attention_heads": 1, "num_key_value_heads": 1, "full_attn_idxs": [1]})";
constexpr std::string_view kTemplate =
    "{% for m in messages %}<|start|>{{ m.content }}{% endfor %}!";

std::string request(int seed, int tokens) {
  return formatted(R"({{"messages": [{{"role": "system", "content": "the same for all"}},
    {{"role": "user", "content": "{0}"}}], "temperature": 1, "seed": {0}, "max_tokens": {1}}})",
                   seed, tokens);
}

class SharedModel : public testing::Test {
 protected:
  SharedModel() {
    ModelWriter writer;
    writer.add_blob(kConfigEntry, std::string(kConfig));
    writer.add_blob(kSettingsEntry, Settings{.quant = "f32", .caches = {"f32"}}.dump());
    writer.add_blob(kTokenizerEntry, must(build_tokenizer_tables(byte_level_file().dump())));
    writer.add_blob(kTemplateEntry, std::string(kTemplate));
    for (const WeightSpec& spec : must(build_model_spec(kConfig)).weights) {
      std::vector<float> values(spec.rows * spec.columns);
      for (std::size_t index = 0; index < values.size(); ++index)
        values[index] = 0.4F * std::sin(index * index % 101 + 1.0F);
      writer.add_tensor(
          {.name = spec.name,
           .encoding = Encoding::kF32,
           .rows = spec.rows,
           .columns = spec.columns,
           .section = spec.is_vector() ? Section::kSmall : Section::kStreamed,
           .produce = [values](const auto& sink) { return sink(bytes_of(std::span(values))); }});
    }
    must(writer.write(path_));
  }

  static std::string text_of_reply(Session& session, const std::string& asked) {
    return Json::parse(session.generate(asked).finish()).at("text");
  }

  TemporaryFolder folder_;
  std::string path_ = folder_ / "model.sedum";
};

TEST_F(SharedModel, RepliesAreUnchangedByEachOtherAndByTrimsCeilingsAndSaves) {
  const Model model(path_, {.threads = 2});
  std::vector<std::string> texts(4);
  {
    const std::jthread meddler([&](const std::stop_token& stop) {
      for (std::uint64_t round = 0; !stop.stop_requested(); ++round) {
        trim_memory();
        set_memory_ceiling(round % 2 << 30);
        std::this_thread::sleep_for(std::chrono::milliseconds(1));
      }
      set_memory_ceiling(0);
    });
    std::vector<std::jthread> users(texts.size());
    for (int seed = 0; std::cmp_less(seed, users.size()); ++seed) {
      users[seed] = std::jthread([&, seed] {
        Session session(model);
        text_of_reply(session, request(seed, 20));
        session.save(folder_ / std::to_string(seed));
        session.restore(folder_ / std::to_string(seed));
        texts[seed] = text_of_reply(session, request(seed, 60));
      });
    }
  }
  for (int seed = 0; std::cmp_less(seed, texts.size()); ++seed) {
    Session alone{Model(path_)};
    EXPECT_EQ(texts[seed], text_of_reply(alone, request(seed, 60)));
  }
}

TEST_F(SharedModel, DraftsAreTakenAwayFromAnotherThread) {
  const Model model(path_, {.threads = 2});
  const auto text_for = [&](int seed) {
    Session session(model);
    return text_of_reply(session, request(seed, 40));
  };
  const std::array expected = {text_for(0), text_for(1), text_for(2)};
  const Model draft(path_, {.threads = 2});
  const std::jthread meddler([&](const std::stop_token& stop) {
    for (int round = 0; !stop.stop_requested(); ++round) {
      round % 4 == 3 ? model.remove_draft() : model.set_draft(draft);
      std::this_thread::sleep_for(std::chrono::milliseconds(1 << round % 6));
      trim_memory();
    }
  });
  std::vector<std::jthread> users(expected.size());
  for (int seed = 0; std::cmp_less(seed, users.size()); ++seed) {
    users[seed] = std::jthread([&, seed] {
      for (int turn = 0; turn < 4; ++turn) EXPECT_EQ(text_for(seed), expected[seed]);
    });
  }
}

// A reply whose session and model have been released already.
sedum_reply* orphaned_reply(const Model& model, int seed) {
  const Reply reply = Session(model).generate(request(seed, 100000));
  sedum_reply_retain(reply.get());
  return reply.get();
}

TEST_F(SharedModel, RepliesInOneBatchAreCancelledAndClosedFromAnotherThread) {
  std::optional<Model> model(std::in_place, path_, ModelOptions{.threads = 2});
  std::vector<sedum_reply*> replies;
  std::atomic<int> events = 0;
  std::vector<std::jthread> pullers;
  for (int seed = 0; seed < 3; ++seed) {
    sedum_reply_retain(replies.emplace_back(orphaned_reply(*model, seed)));
    pullers.emplace_back([&events, raw = replies.back()] {
      Reply reply(raw);
      Event event = reply.next();
      for (; event.kind != EventKind::kDone; event = reply.next()) ++events;
      EXPECT_EQ(Json::parse(event.data).at("finish_reason"), "cancelled");
    });
  }
  model.reset();
  while (events < 30) std::this_thread::yield();
  for (sedum_reply* reply : replies) {
    sedum_reply_cancel(reply);
    sedum_reply_release(reply);
  }
}

TEST_F(SharedModel, RoutedRepliesShareACloudAndAreCancelledFromAnotherThread) {
  const Model model(path_, {.threads = 2});
  const auto endless = [](const HttpRequest& /*request*/, HttpResponse& response) {
    response.start(200);
    while (response.write("data: {\"choices\": [{\"delta\": {\"content\": \"a\"}}]}\n\n")) {
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
    }
  };
  std::optional<Router> router(
      std::in_place,
      RouterOptions{.url = "https://cloud.test", .transport = endless, .budget_tokens = 100000});
  std::vector<Reply> replies;
  for (int index = 0; index < 4; ++index) {
    Session session(model);
    replies.push_back(router->generate(
        session,
        R"({"route": "cloud", "messages": [{"role": "user", "content": "a@b.example"}]})"));
  }
  std::atomic<std::size_t> started = 0;
  std::vector<std::jthread> pullers;
  pullers.reserve(replies.size());
  for (Reply& reply : replies) {
    pullers.emplace_back([&started, &reply] {
      EXPECT_EQ(reply.next().data, "a");
      ++started;
      EXPECT_EQ(Json::parse(reply.finish()).at("finish_reason"), "cancelled");
    });
  }
  while (started < replies.size()) router->describe();
  router.reset();
  for (const Reply& reply : replies) reply.cancel();
}

TEST_F(SharedModel, AStoreIsClosedFromItsOwnCallback) {
  const auto text = [](const std::string& value) {
    return sedum_string{value.data(), value.size()};
  };
  const std::string home = folder_ / "store";
  const std::string name = "owner/name";
  const std::string endpoint = "http://127.0.0.1";
  sedum_store* store = nullptr;
  // This transport touches no network. It closes the store, and answers that there is no such
  // model.
  const auto transport = [](void* context, const sedum_http_request* /*request*/,
                            sedum_http_response* response) {
    sedum_store_release(std::exchange(*static_cast<sedum_store**>(context), nullptr));
    sedum_http_response_start(response, 404, nullptr, 0);
  };
  const sedum_store_options options{
      sizeof options, text(home), text(endpoint), {}, transport, static_cast<void*>(&store)};
  ASSERT_EQ(sedum_store_open(&options, &store), nullptr);
  sedum_buffer* path = nullptr;
  sedum_error* error = sedum_store_pull(store, text(name), nullptr, &path);
  EXPECT_EQ(sedum_error_get_kind(error), SEDUM_ERROR_NOT_FOUND);
  sedum_error_release(error);
  sedum_store_release(store);
}

}  // namespace
}  // namespace sedum::test
