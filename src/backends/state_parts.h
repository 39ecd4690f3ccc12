// How a state keeps its pieces, wherever their memory is. A Piece is a shared pointer.
#pragma once

#include <algorithm>
#include <deque>
#include <optional>

namespace sedum {

// Taking a count, unlike just reading it, orders this after another thread's last use.
template <typename Piece>
bool is_shared(const Piece& piece) {
  return Piece(piece).use_count() > 2;
}

// A cache's blocks. Behind a window, it lets go of those that no later step can see.
template <typename Piece>
struct BlockChain {
  std::size_t dropped = 0;
  std::deque<Piece> blocks;

  std::size_t end() const { return dropped + blocks.size(); }

  void drop_before(std::size_t block) {
    for (; dropped < block; ++dropped) blocks.pop_front();
  }

  void drop_from(std::size_t block) {
    dropped = std::min(dropped, block);
    blocks.resize(std::min(blocks.size(), block - dropped));
  }
};

// Recurrences cannot be cut back. So a step reads one copy and writes another: a step that fails,
// or whose draft tokens were wrong, is undone by going back to the first.
template <typename Piece>
struct TwoCopies {
  struct Copy {
    Piece piece;
    std::optional<std::size_t> length;  // Of the text that it stands for, if any.
  };
  Copy current{.length = 0};
  Copy other;

  // These three are as in State.
  std::size_t reach(std::size_t length) const {
    for (const Copy* copy : {&current, &other}) {
      if (copy->length && copy->length <= length) return copy->length.value_or(0);
    }
    return 0;
  }

  std::size_t truncate(std::size_t length) {
    length = reach(length);
    if (current.length == length) return length;
    std::swap(current, other);
    other.length.reset();
    if (length == 0) *this = {};
    return length;
  }

  TwoCopies share() const { return {current}; }

  // It leaves `other` with no piece, unless it has one that can be written to.
  void begin_step() {
    other.length.reset();
    if (is_shared(other.piece)) other.piece.reset();
  }

  void end_step(std::size_t length) {
    other.length = length;
    std::swap(current, other);
  }
};

}  // namespace sedum
