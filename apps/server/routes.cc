#include "server/routes.h"

#include <fmt/format.h>

#include "server/access.h"
#include "server/audio.h"
#include "server/completion.h"
#include "server/dialects/ollama.h"
#include "server/dialects/responses.h"
#include "server/embeddings.h"
#include "server/feedback.h"
#include "server/model_routes.h"
#include "server/page.h"

namespace sedum::server {
namespace {

constexpr std::size_t kMaxNameBodyBytes = 4 << 10;
constexpr std::size_t kMaxBodyBytes = 32 << 20;
// A chat brings all of its images with each turn, and base64 adds a third to them.
constexpr std::size_t kMaxChatBodyBytes = 64 << 20;

RequestBody body_of(const Call& call) {
  return receive_body(call.response, call.read, call.body_limit, call.resources.options);
}

void complete(const Call& call, std::unique_ptr<Dialect> dialect) {
  const auto completion = std::make_shared<CompletionJob>(call.resources, std::move(dialect),
                                                          body_of(call), bearer_token(call.request),
                                                          call.request.is_connection_closed);
  completion->start();
  if (!completion->streams()) {
    ReservedText whole = completion->whole();
    return send_text(call.response, std::move(whole), completion->take_slot());
  }
  call.response.set_chunked_content_provider(
      completion->stream_type(), [completion](std::size_t /*offset*/, httplib::DataSink& sink) {
        completion->stream(
            [&](std::string_view text) { return sink.write(text.data(), text.size()); });
        sink.done();
        return true;
      });
}

// For a request that needs a model but no session. `attempt` leaves the model in the slot.
Slots::Lease run_in_slot(const Call& call, Task task,
                         const std::function<void(Json body, Slots::Slot& slot)>& attempt) {
  Resources& resources = call.resources;
  RequestBody body = body_of(call);
  resources.refuse_if_never_fits(body, task);
  Slots::Lease slot = resources.slots.take(call.request.is_connection_closed);
  try {
    resources.retry_until_it_fits(*slot, call.request.is_connection_closed, [&] {
      const MemoryReservation memory(body.parsing_bytes());
      attempt(body.parse(), *slot);
      slot->model->check_unchanged();
    });
  } catch (const Exception& error) {
    throw resources.refusal_of_body(error, body, task);
  }
  return slot;
}

void count_tokens(const Call& call, const std::unique_ptr<Dialect>& dialect) {
  std::size_t count = 0;
  run_in_slot(call, Task::kChat, [&](Json body, Slots::Slot& slot) {
    CompletionRequest asked = dialect->read(
        std::move(body), {bearer_token(call.request), call.resources.private_history});
    slot.model = call.resources.open_model(
        asked.model,
        {.takes_messages = true, .takes_images = asked.has_images, .takes_sound = asked.has_sound});
    count = parse<RenderedPrompt>(slot.model->model.render(asked.for_choice(0, ""))).tokens.size();
  });
  send_json(call.response, {{"object", "response.input_tokens"}, {"input_tokens", count}});
}

void embed_texts(const Call& call, EmbeddingShape shape) {
  std::optional<ReservedText> answer;
  std::optional<double> keep_alive;
  Slots::Lease slot = run_in_slot(call, Task::kEmbed, [&](Json body, Slots::Slot& held) {
    const EmbeddingRequest asked = read_embedding_request(shape, std::move(body));
    keep_alive = asked.keep_alive;
    held.model = call.resources.open_model(asked.model, {.task = Task::kEmbed});
    answer = answer_embeddings(asked, *held.model, [&] {
      return call.request.is_connection_closed() || held.model->file.has_changed();
    });
  });
  const std::string id = std::exchange(slot->model, nullptr)->id;
  if (keep_alive) call.resources.close_after(id, *keep_alive);
  send_text(call.response, *std::move(answer), std::move(slot));
}

void transcribe(const Call& call, bool translates) {
  Resources& resources = call.resources;
  const Options& options = resources.options;
  const Request& request = call.request;
  AudioRequest asked = receive_audio(call.read);
  asked.keys["translate"] = translates;
  settle_route(asked.keys, options);

  const Slots::Lease slot = resources.slots.take(request.is_connection_closed);
  Request watched = request;
  watched.is_connection_closed = [is_abandoned = request.is_connection_closed, held = slot.get()] {
    return is_abandoned() || held->model->file.has_changed();
  };
  resources.retry_until_it_fits(*slot, request.is_connection_closed, [&] {
    // The job keeps what it needs of the recording, and a failed attempt must keep nothing.
    const auto close = [](AudioRequest* opened) { opened->recording.reset(); };
    const std::unique_ptr<AudioRequest, decltype(close)> closing(&asked, close);
    asked.open_recording();
    slot->model =
        resources.open_model(asked.model, {.task = Task::kSpeech, .translates = translates});
    answer_audio(asked, *slot->model, slot, options, watched, call.response);
    if (!asked.streams) slot->model->check_unchanged();
  });
}

constexpr BodyRoute kBodyRoutes[] = {
    {"/v1/chat/completions",
     [](const Call& call) { complete(call, openai_dialect(Endpoint::kChat)); }, kMaxChatBodyBytes},
    {"/v1/completions", [](const Call& call) { complete(call, openai_dialect(Endpoint::kText)); },
     kMaxBodyBytes},
    {"/v1/responses",
     [](const Call& call) { complete(call, responses_dialect(call.resources.responses)); },
     kMaxChatBodyBytes},
    {"/v1/responses/input_tokens",
     [](const Call& call) { count_tokens(call, responses_dialect(call.resources.responses)); },
     kMaxChatBodyBytes},
    {"/v1/embeddings", [](const Call& call) { embed_texts(call, EmbeddingShape::kOpenAi); },
     kMaxBodyBytes},
    {.path = "/v1/audio/transcriptions",
     .answer = [](const Call& call) { transcribe(call, /*translates=*/false); },
     .body_limit = kMaxAudioBodyBytes,
     .takes_form = true},
    {.path = "/v1/audio/translations",
     .answer = [](const Call& call) { transcribe(call, /*translates=*/true); },
     .body_limit = kMaxAudioBodyBytes,
     .takes_form = true},

    {"/v1/messages", [](const Call& call) { complete(call, anthropic_dialect()); },
     kMaxChatBodyBytes},
    {"/v1/messages/count_tokens", [](const Call& call) { count_tokens(call, anthropic_dialect()); },
     kMaxChatBodyBytes},

    {"/api/chat", [](const Call& call) { complete(call, ollama_dialect(Endpoint::kChat)); },
     kMaxChatBodyBytes},
    {"/api/generate", [](const Call& call) { complete(call, ollama_dialect(Endpoint::kText)); },
     kMaxChatBodyBytes},
    {"/api/embed", [](const Call& call) { embed_texts(call, EmbeddingShape::kOllama); },
     kMaxBodyBytes},
    {"/api/embeddings", [](const Call& call) { embed_texts(call, EmbeddingShape::kOllamaSingle); },
     kMaxBodyBytes},
    {"/api/show",
     [](const Call& call) {
       send_json(call.response, show_model(call.resources.registry, body_of(call).parse()));
     },
     kMaxNameBodyBytes},
    {"/v1/router/reports",
     [](const Call& call) {
       send_json(call.response, report_answer(call.resources.options, body_of(call).parse()));
     },
     kMaxNameBodyBytes},
    {"/v1/router/refit",
     [](const Call& call) {
       send_json(call.response, refit_router(call.resources, body_of(call).parse()));
     },
     kMaxNameBodyBytes},
    {.path = "/api/pull",
     .answer =
         [](const Call& call) {
           pull_model(call.resources, body_of(call).parse(), call.request, call.response);
         },
     .body_limit = kMaxNameBodyBytes,
     .changes_store = true},
    {.path = "/api/delete",
     .answer = [](const Call& call) { remove_model(call.resources, body_of(call).parse()); },
     .body_limit = kMaxNameBodyBytes,
     .method = "DELETE",
     .changes_store = true},
};

Json server_status(const Resources& resources) {
  const Options& options = resources.options;
  Json status{{"version", version()},
              {"device", Json::parse(describe_device())},
              {"requests", resources.slots.describe()},
              {"manages_models", manages_models(options)}};
  Json router = options.router ? Json::parse(options.router->describe()) : Json::object();
  status["calibrations"] = router.value("calibrations", Json::array());
  router.erase("calibrations");
  status["cloud"] = options.has_cloud ? router : Json();
  status.update(resources.registry.dashboard());
  return status;
}

// Anthropic's clients ask at the same path, for other keys.
Json model_for(const Request& request, Json entry) {
  if (!request.has_header("anthropic-version")) return entry;
  return {{"type", "model"},
          {"id", entry["id"]},
          {"display_name", entry["id"]},
          {"created_at", timestamp(entry["created"])},
          {"lifecycle", "active"}};
}

void answer_for_stored_response(ResponseStore& store, const std::string& id, const Request& request,
                                Response& response) {
  const auto stored = stored_response(store, id, bearer_token(request));
  if (request.method == "DELETE") {
    store.remove(*stored);
    return send_json(response, {{"id", id}, {"object", "response"}, {"deleted", true}});
  }
  require_method(request, response, "GET");
  response.set_content(stored->response, "application/json");
}

}  // namespace

std::span<const BodyRoute> routes_with_bodies() { return kBodyRoutes; }

void require_method(const Request& request, Response& response, std::string_view method) {
  if (request.method == method || (request.method == "HEAD" && method == "GET")) return;
  response.set_header("Allow", std::string(method));
  throw ApiError(405, fmt::format("{:.100} takes only {}", request.path, method),
                 "method_not_allowed");
}

void answer_without_body(Resources& resources, const Request& request, Response& response) {
  constexpr std::string_view kModelPath = "/v1/models/";
  constexpr std::string_view kResponsePath = "/v1/responses/";
  const std::string& path = request.path;
  if (path.starts_with(kResponsePath)) {
    return answer_for_stored_response(resources.responses, path.substr(kResponsePath.size()),
                                      request, response);
  }
  if (path == "/health") {
    if (resources.slots.is_draining()) response.status = 503;
    send_json(response, {{"status", resources.slots.is_draining() ? "draining" : "ok"}});
  } else if (path == "/v1/models") {
    Json list = resources.registry.list();
    for (Json& entry : list["data"]) entry = model_for(request, entry);
    if (request.has_header("anthropic-version")) list["has_more"] = false;
    send_json(response, list);
  } else if (path.starts_with(kModelPath)) {
    send_json(response,
              model_for(request, resources.registry.describe(path.substr(kModelPath.size()))));
  } else if (path == "/api/tags" || path == "/api/ps") {
    send_json(response, list_models_as_ollama(resources.registry, /*only_open=*/path == "/api/ps"));
  } else if (path == "/api/version") {
    send_json(response, {{"version", kOllamaVersion}, {"sedum", version()}});
  } else if (path == "/api/status") {
    send_json(response, server_status(resources));
  } else if (!serve_page(path, response)) {
    throw ApiError(404, fmt::format("there is nothing at {:.100}", path), "unknown_url");
  }
  require_method(request, response, "GET");
}

}  // namespace sedum::server
