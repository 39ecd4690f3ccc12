#include "server/realtime/connection.h"

#include <fmt/format.h>

#include <future>
#include <thread>

#include "server/audio.h"
#include "server/realtime/items.h"

namespace sedum::server {
namespace {

constexpr std::size_t kUsualEventBytes = 64
                                         << 10;  // The connection's own reservation covers these.
constexpr std::size_t kEventCopies = 6;
constexpr std::chrono::milliseconds kRetryInterval(20);

// One run of the library's listener, from the first sound after a commit to the next commit.
struct Turn {
  Turn(std::shared_ptr<const OpenModel> opened, Listening listening)
      : model(std::move(opened)), live(std::move(listening)) {}
  Turn(const Turn&) = delete;
  Turn& operator=(const Turn&) = delete;
  ~Turn() { live.reply.cancel(); }

  std::shared_ptr<const OpenModel> model;
  Listening live;
  std::future<void> pulling;  // Last: destroying it waits for the thread.
};

class Connection {
 public:
  Connection(Resources& resources, httplib::ws::WebSocket& socket, const std::string& model)
      : resources_(resources), socket_(socket), settings_(model) {}

  void serve() {
    send({{"type", "session.created"}, {"session", settings_.json()}});
    // Nothing else can wake a thread that waits for an idle client.
    const Watchdog watchdog(
        [this] {
          if (resources_.slots.is_draining() && is_waiting_) leave();
        },
        std::chrono::milliseconds(200));
    for (std::string text; read(text);) {
      Json event;
      try {
        MemoryReservation room;
        if (text.size() > kUsualEventBytes) room.resize(kEventCopies * text.size());
        RequestBody body(/*is_spooled=*/false);
        body.append(std::exchange(text, {}));
        event = body.parse();
        take_event(event);
      } catch (const std::exception& exception) {
        send_error(exception, field(event, "event_id"));
      }
    }
  }

 private:
  bool read(std::string& text) {
    if (resources_.slots.is_draining()) leave();
    is_waiting_ = true;
    const bool has_event = socket_.read(text) != httplib::ws::ReadResult::Fail;
    is_waiting_ = false;
    return has_event;
  }

  void leave() { socket_.close(httplib::ws::CloseStatus::GoingAway, "the server is stopping"); }

  void send(Json event) {
    event["event_id"] = fmt::format("event_{}", ++events_);
    socket_.send(dump(event));
  }

  void send_error(const std::exception& exception, const Json& cause) {
    Json event = ApiError::from(exception).body();
    event["type"] = "error";
    event["error"]["event_id"] = cause.is_string() ? cause : Json();
    send(std::move(event));
  }

  void take_event(Json& event) {
    const std::string type = take_text(event, "type");
    // It holds even if the event is refused, and a client need not wait to learn that.
    if (field(field(event, "session"), "private") == true && !settings_.is_private()) {
      end_turn();
      settings_ = settings_.updated({{"private", true}});
    }
    if (type == "input_audio_buffer.append") return append(take_text(event, "audio"));
    if (type == "session.update") return update(field(event, "session"));
    if (type == "input_audio_buffer.commit") {
      const bool has_given = end_turn();
      return items_.commit(seconds_, /*even_empty=*/!has_given);
    }
    if (type != "input_audio_buffer.clear") {
      throw ApiError(400, fmt::format("the event `{:.60}` is not supported", type), "invalid_value",
                     "type");
    }
    turn_.reset();
    items_.clear();
    carried_.clear();
    send({{"type", "input_audio_buffer.cleared"}});
  }

  // Sound that has come already is transcribed under the settings that it came with. A new turn is
  // begun at once, so that what the model refuses is told now.
  void update(const Json& session) {
    end_turn();
    is_update_refused_ = true;
    RealtimeSettings next = settings_.updated(session);
    begin_turn(next, /*stays_on_device=*/false);
    is_update_refused_ = false;
    settings_ = std::move(next);
    send({{"type", "session.updated"}, {"session", settings_.json()}});
  }

  void append(const std::string& audio) {
    const std::vector<float> samples = settings_.decode(audio, carried_);
    if (!turn_) begin_turn(settings_, /*stays_on_device=*/is_update_refused_);
    // A file that is sent at full speed is thus read only as fast as it is transcribed.
    for (std::span rest(samples); !rest.empty();) {
      const std::span piece = rest.first(std::min(rest.size(), settings_.rate()));
      const bool is_taken = turn_->live.listener.push(piece);
      const auto wait = is_taken ? std::chrono::milliseconds(0) : kRetryInterval;
      if (turn_->pulling.wait_for(wait) == std::future_status::ready) return turn_.reset();
      if (!is_taken) continue;
      seconds_ += static_cast<double>(piece.size()) / static_cast<double>(settings_.rate());
      rest = rest.subspan(piece.size());
    }
  }

  void begin_turn(const RealtimeSettings& settings, bool stays_on_device) {
    Json keys = settings.request();
    if (stays_on_device) keys.update({{"private", true}, {"route", ""}});
    settle_route(keys, resources_.options);
    const auto is_abandoned = [this] { return !socket_.is_open(); };
    const Slots::Lease slot = resources_.slots.take(is_abandoned);
    resources_.retry_until_it_fits(*slot, is_abandoned, [&] {
      slot->model = resources_.open_model(settings.model(), {.task = Task::kSpeech});
      turn_.emplace(slot->model, listen(slot->model->model, {.request = dump(keys),
                                                             .router = resources_.options.router,
                                                             .sample_rate = settings.rate()}));
    });
    try {
      turn_->pulling =
          std::async(std::launch::async, &Connection::pull, this, std::ref(*turn_), seconds_);
    } catch (const std::system_error&) {
      turn_.reset();
      throw ApiError(503, "the server can start no more threads; try again later");
    }
  }

  // Says whether that completed an item.
  bool end_turn() {
    if (!turn_) return false;
    const std::size_t before = items_.completed();
    turn_->live.listener.finish();
    turn_->pulling.wait();
    turn_.reset();
    return items_.completed() > before;
  }

  void pull(Turn& turn, double origin) try {
    for (const Event& event : turn.live.reply) {
      turn.model->check_unchanged();
      if (event.kind == EventKind::kSegment)
        items_.take_segment(parse<Segment>(event.data), origin);
      if (event.kind != EventKind::kPartial) continue;
      const auto partial = parse<PartialSegment>(event.data);
      items_.take_partial(partial.text, origin + partial.start);
    }
  } catch (const std::exception& exception) {
    send_error(exception, nullptr);
  }

  Resources& resources_;
  httplib::ws::WebSocket& socket_;
  RealtimeSettings settings_;
  // It may have asked for the device, and a client need not wait for the answer to send sound.
  bool is_update_refused_ = false;
  std::atomic<std::size_t> events_ = 0;
  std::atomic<bool> is_waiting_ = false;
  // While there is a turn, only its thread changes these.
  RealtimeItems items_{settings_, [this](Json event) { send(std::move(event)); }};
  double seconds_ = 0;  // Of all the sound so far.
  std::string carried_;
  std::optional<Turn> turn_;
};

}  // namespace

void check_room_to_listen(const Resources& resources) {
  // Each keeps a connection for as long as it likes, so they must never have them all.
  const Options& options = resources.options;
  const std::size_t most =
      std::min(options.parallel, most_connections(options, options.memory_ceiling) / 2);
  // A client that has just closed one may not have been seen to leave.
  const Clock::time_point deadline = Clock::now() + std::chrono::seconds(2);
  while (resources.listeners >= most) {
    if (Clock::now() > deadline) {
      throw ApiError(429, "too many live transcriptions are open; see the server's --parallel",
                     "rate_limit_exceeded");
    }
    std::this_thread::sleep_for(kRetryInterval);
  }
}

void serve_realtime(Resources& resources, const httplib::Request& request,
                    httplib::ws::WebSocket& socket) {
  ++resources.listeners;
  const std::shared_ptr<void> place(nullptr, [&](void*) { --resources.listeners; });
  // OpenAI's clients name a model for speaking here, and one for transcribing in the session.
  const std::string named = request.get_param_value("model");
  Connection(resources, socket, named.find("realtime") == std::string::npos ? named : "").serve();
}

}  // namespace sedum::server
