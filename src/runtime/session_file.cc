// Saving and restoring a session. docs/internals/format.md describes the file.
#include <algorithm>
#include <map>
#include <nlohmann/json.hpp>

#include "format/writer.h"
#include "media/sound.h"
#include "platform/reservation.h"
#include "runtime/session.h"

namespace sedum {
namespace {

constexpr std::string_view kIndexEntry = "session";
constexpr std::string_view kTokensEntry = "tokens";
constexpr std::string_view kNotesEntry = "notes";
constexpr std::string_view kImage = "image";
constexpr std::string_view kSound = "sound";

std::string piece_name(std::size_t number) { return formatted("piece.{}", number); }
std::string attachment_name(std::string_view kind, std::size_t number) {
  return formatted("{}.{}", kind, number);
}
std::string identity_of(const Model& model) {
  return formatted("{:016x}", model.file().identity());
}

// Notes are read from their mapped pages into a string, and from that into the caller's buffer.
Result<Reservation> room_for_notes(const ModelFile& file) {
  SEDUM_TRY(file.check_in_place(kNotesEntry));
  return Reservation::of(std::uint64_t{3} * file.blob(kNotesEntry).value_or(Bytes()).size());
}

struct SavedState {
  std::size_t length;
  std::vector<std::size_t> pieces;
};

struct SavedTile {
  std::size_t position;
  std::size_t rows;
  std::size_t first_row;
  std::string attachment;  // The name of its entry.
};

struct SavedSession {
  std::string model;
  std::string numerics;
  std::vector<SavedState> states;  // The session's own, and then its snapshots.
  std::vector<Token> tokens;
  std::vector<SavedTile> tiles;
};

Error damaged_session(const ModelFile& file) {
  return fail(ErrorKind::kCorrupt, "{} is damaged: its parts do not fit together; {}", file.name(),
              kSessionKind.if_damaged);
}

Result<SavedSession> read_index(const ModelFile& file) {
  SEDUM_TRY(file.check_in_place(kIndexEntry));
  SEDUM_TRY(file.check_in_place(kTokensEntry));
  const std::optional<Bytes> tokens = file.blob(kTokensEntry);
  const Result<Json> index = parse_json(text_of(file.blob(kIndexEntry).value_or(Bytes())));
  if (!tokens || tokens->size() % sizeof(Token) != 0 || !index.ok()) return damaged_session(file);
  try {
    SavedSession saved{index->at("model"), index->at("numerics")};
    for (const Json& state : index->at("states"))
      saved.states.push_back({state.at("length"), state.at("pieces")});
    for (const Json& tile : index->value("tiles", Json::array())) {
      const std::string_view kind = tile.contains(kSound) ? kSound : kImage;
      saved.tiles.push_back({tile.at("position"), tile.at("rows"), tile.at("first_row"),
                             attachment_name(kind, tile.at(kind))});
    }
    saved.tokens.resize(tokens->size() / sizeof(Token));
    std::ranges::copy(*tokens, reinterpret_cast<std::uint8_t*>(saved.tokens.data()));
    return saved;
  } catch (const Json::exception&) {
    return damaged_session(file);
  }
}

// Reads the pieces that no earlier state has.
Result<std::unique_ptr<State>> read_state(const ModelFile& file, const SavedState& saved,
                                          const Executor& executor,
                                          std::map<std::size_t, StatePiece>& known) {
  std::uint64_t bytes = 0;
  for (const std::size_t number : saved.pieces) {
    if (!known.contains(number)) bytes += file.blob(piece_name(number)).value_or(Bytes()).size();
  }
  if (bytes > file.size()) return damaged_session(file);
  SEDUM_TRY(MemoryBudget::shared().check(bytes));
  std::vector<StatePiece> pieces;
  for (const std::size_t number : saved.pieces) {
    if (!known.contains(number)) {
      const std::optional<Bytes> stored = file.blob(piece_name(number));
      if (!stored) return damaged_session(file);
      SEDUM_ASSIGN(const Reservation room, Reservation::of(stored->size()));
      SEDUM_ASSIGN(Mapping piece, Mapping::committed(stored->size()));
      SEDUM_TRY(file.read_blob(piece_name(number), piece.data()));
      known[number] = std::make_shared<Mapping>(std::move(piece));
    }
    pieces.push_back(known[number]);
  }
  std::unique_ptr<State> state = executor.new_state();
  if (!state->adopt(saved.length, pieces)) return damaged_session(file);
  return state;
}

// Each attachment is kept as the file that it came as, so that any release can compute from it.
Json write_tiles(std::span<const PlacedTile> tiles, ModelWriter& writer) {
  std::map<const Attachment*, std::size_t> numbers;
  Json listed = Json::array();
  for (const PlacedTile& tile : tiles) {
    const std::string_view kind = tile.attachment->as_image() != nullptr ? kImage : kSound;
    const auto [known, is_new] = numbers.try_emplace(tile.attachment.get(), numbers.size());
    if (is_new) {
      writer.add_large_blob(attachment_name(kind, known->second),
                            bytes_of(tile.attachment->stored()));
    }
    listed.push_back({{"position", tile.position},
                      {"rows", tile.rows},
                      {"first_row", tile.first_row},
                      {kind, known->second}});
  }
  return listed;
}

Result<std::shared_ptr<const Attachment>> read_attachment(const ModelFile& file,
                                                          const std::string& name) {
  const std::optional<Bytes> stored = file.blob(name);
  if (!stored) return damaged_session(file);
  SEDUM_TRY(MemoryBudget::shared().make_room(stored->size()));  // It then holds its own room.
  std::string bytes(stored->size(), 0);
  SEDUM_TRY(file.read_blob(name, reinterpret_cast<std::uint8_t*>(bytes.data())));
  std::shared_ptr<const Attachment> attachment;
  if (kHasSpeech && name.starts_with(kSound)) {
    SEDUM_ASSIGN(attachment, Sound::of_file(std::move(bytes)));
  } else {
    SEDUM_ASSIGN(attachment, Image::of_file(std::move(bytes)));
  }
  return attachment;
}

Result<std::vector<PlacedTile>> read_tiles(const ModelFile& file, const SavedSession& saved,
                                           const Model& model) {
  std::vector<PlacedTile> tiles;
  if (saved.tiles.empty()) return tiles;
  const AttachmentProcessor* processor = model.attachment_processor();
  if (processor == nullptr)
    return fail(ErrorKind::kUnsupported, "{} has images, which this library lacks", file.name());
  std::map<std::string, std::vector<PlacedTile>> whole_tiles;
  for (const SavedTile& tile : saved.tiles) {
    if (tile.attachment.starts_with(kSound) && !processor->takes_sound())
      return fail(ErrorKind::kUnsupported, "{} has sound, which this library lacks", file.name());
    std::vector<PlacedTile>& own = whole_tiles[tile.attachment];
    if (own.empty()) {
      SEDUM_ASSIGN(const auto attachment, read_attachment(file, tile.attachment));
      own = processor->tiles_of(attachment);
    }
    const auto whole = std::ranges::find(own, tile.first_row, &PlacedTile::first_row);
    if (whole == own.end() || tile.rows == 0 || tile.rows > whole->rows ||
        tile.position >= saved.tokens.size() || tile.rows > saved.tokens.size() - tile.position ||
        (!tiles.empty() && tile.position < tiles.back().end())) {
      return damaged_session(file);
    }
    tiles.push_back({tile.position, tile.rows, tile.first_row, whole->grid, whole->attachment});
  }
  return tiles;
}

}  // namespace

// All that must be the same for a saved state to be the one that this session would compute.
std::string Session::numerics(const SharedAdapter& adapter) const {
  return formatted("{} {} {}{}{}", kNumericsVersion, executor_->arithmetic_name(),
                   executor_->kernels().name, long_rope() ? " long" : "",
                   adapter ? formatted(" adapter {:016x}", adapter->identity) : "");
}

Status Session::save(const std::string& path, std::string_view notes) const {
  if (const Result<Mapping> there = Mapping::of_file(path);
      there.ok() && there->starts_with({kMagic.data(), kMagic.size()})) {
    return fail(ErrorKind::kInvalidArgument, "{} is a model; save the session under another name",
                path);
  }
  SEDUM_ASSIGN(const Reservation room, Reservation::of(2 * notes.size()));
  ModelWriter writer;
  std::map<StatePiece, std::size_t> numbers;
  Json states = Json::array();
  const auto add = [&](const State& state, std::size_t length) {
    Json listed = Json::array();
    for (const StatePiece& piece : state.pieces(length)) {
      const auto [known, is_new] = numbers.try_emplace(piece, numbers.size());
      if (is_new) writer.add_large_blob(piece_name(known->second), piece->bytes());
      listed.push_back(known->second);
    }
    if (!listed.empty()) states.push_back({{"length", length}, {"pieces", listed}});
  };
  if (computed_ > 0) add(*state_, computed_);
  for (const Snapshot& snapshot : executor_->snapshots().owned_by(this)) {
    if (snapshot.tokens.size() < computed_ && most_snapshots() > 1)
      add(*snapshot.state, snapshot.tokens.size());
  }
  Json index{{"model", identity_of(model())}, {"numerics", numerics(adapter_)}, {"states", states}};
  if (!tiles_.empty()) index["tiles"] = write_tiles(tiles_, writer);
  writer.add_blob(kIndexEntry, dump_json(index));
  writer.add_blob(kTokensEntry, std::string(text_of(bytes_of(std::span(tokens_)))));
  writer.add_blob(kNotesEntry, std::string(notes));
  return writer.write(path, kSessionKind);
}

Result<std::string> Session::read_notes(const std::string& path) {
  SEDUM_ASSIGN(Mapping mapping, Mapping::of_file(path));
  SEDUM_ASSIGN(const ModelFile file, ModelFile::open(std::move(mapping), path, kSessionKind));
  SEDUM_ASSIGN(const Reservation room, room_for_notes(file));
  return std::string(text_of(file.blob(kNotesEntry).value_or(Bytes())));
}

Result<std::string> Session::restore(const std::string& path) {
  SEDUM_ASSIGN(Mapping mapping, Mapping::of_file(path));
  SEDUM_ASSIGN(const ModelFile file, ModelFile::open(std::move(mapping), path, kSessionKind));
  SEDUM_ASSIGN(SavedSession saved, read_index(file));
  if (saved.model != identity_of(model())) {
    return fail(ErrorKind::kInvalidArgument,
                "{} was saved with another model, or another conversion of it, than {}", path,
                model().file().name());
  }
  SEDUM_ASSIGN(std::vector<PlacedTile> tiles, read_tiles(file, saved, model()));
  if (const Status fits = check_fits(saved.tokens, 0, tiles); !fits.ok())
    return about(path, fits.error());
  // It goes on with the adapter that it was saved with, if the model has that.
  SharedAdapter adapter;
  for (const auto& [name, each] : executor_->adapters().list()) {
    if (saved.numerics == numerics(each)) adapter = each;
  }
  if (saved.numerics != numerics(adapter)) saved.states.clear();

  std::map<std::size_t, StatePiece> known;
  std::vector<std::unique_ptr<State>> states;
  for (const SavedState& each : saved.states) {
    if (each.length == 0 || each.length > saved.tokens.size()) return damaged_session(file);
    Result<std::unique_ptr<State>> state = read_state(file, each, *executor_, known);
    // Snapshots only save time, so those that a ceiling has no room for are left out.
    if (!state.ok() && !states.empty() && state.error().kind == ErrorKind::kOutOfMemory) break;
    SEDUM_ASSIGN(states.emplace_back(), std::move(state));
  }
  SEDUM_ASSIGN(const Reservation room, room_for_notes(file));
  std::string notes(text_of(file.blob(kNotesEntry).value_or(Bytes())));

  executor_->snapshots().forget(this, 0);
  state_ = states.empty() ? executor_->new_state() : std::move(states[0]);
  computed_ = states.empty() ? 0 : saved.states[0].length;
  tokens_ = std::move(saved.tokens);
  tiles_ = std::move(tiles);
  length_ = tokens_.size();
  scope_.is_private = true;  // The file does not say whether it was.
  has_cache_key_ = false;
  scope_.adapter = identity_of(adapter);
  adapter_ = std::move(adapter);
  for (std::size_t index = 1; index < states.size(); ++index) {
    const auto end = tokens_.begin() + static_cast<std::ptrdiff_t>(saved.states[index].length);
    executor_->snapshots().add(
        {{tokens_.begin(), end}, std::move(states[index]), long_rope(), this, scope_},
        most_snapshots());
  }
  return notes;
}

}  // namespace sedum
