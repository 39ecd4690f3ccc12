#include "foreign/text.h"

#include "foreign/buffer.h"

namespace sedum {
namespace {

sedum_foreign_text borrow(std::string_view text) { return {text.data(), text.size()}; }

static_assert(sizeof(TextRange) == 2 * sizeof(std::size_t), "Rust writes pairs of offsets");

// A reservation that Rust grows as it works.
class GrowingReservation {
 public:
  sedum_foreign_reserver reserver() {
    const auto grow_to = [](void* context, std::size_t bytes) {
      auto& self = *static_cast<GrowingReservation*>(context);
      try {
        self.status_ = self.reserved_.grow_to(bytes);
      } catch (const std::bad_alloc&) {
        self.status_ = Error{ErrorKind::kOutOfMemory, "out of memory"};
      }
      return self.status_.ok();
    };
    return {grow_to, this};
  }

  const Status& status() const { return status_; }
  Reservation take() { return std::move(reserved_); }

 private:
  Reservation reserved_;
  Status status_;
};

}  // namespace

Result<Regex> Regex::compile(std::string_view pattern) {
  ForeignBuffer buffer;
  sedum_foreign_regex* handle = sedum_foreign_regex_new(borrow(pattern), buffer.out());
  if (handle == nullptr) return buffer.error(ErrorKind::kUnsupported);
  return Regex(handle);
}

Result<std::vector<TextRange>> Regex::find_all(std::string_view text) const {
  ForeignBuffer buffer;
  if (!sedum_foreign_regex_find_all(handle_.get(), borrow(text), buffer.out())) {
    return buffer.error(ErrorKind::kInvalidArgument);
  }
  return buffer.values<TextRange>();
}

Result<JinjaTemplate> JinjaTemplate::compile(std::string_view source) {
  GrowingReservation memory;
  ForeignBuffer buffer;
  const std::ptrdiff_t heap_before = sedum_foreign_thread_heap_bytes();
  sedum_foreign_template* handle =
      sedum_foreign_template_new(borrow(source), memory.reserver(), buffer.out());
  SEDUM_TRY(memory.status());
  if (handle == nullptr) return buffer.error(ErrorKind::kUnsupported);
  Reservation kept = memory.take();
  kept.shrink_to(sedum_foreign_thread_heap_bytes() - heap_before);
  return JinjaTemplate(std::move(kept), handle);
}

Result<std::string> JinjaTemplate::render(std::string_view variables) const {
  GrowingReservation memory;
  ForeignBuffer buffer;
  std::uint8_t failure = 0;
  if (!sedum_foreign_template_render(handle_.get(), borrow(variables), memory.reserver(), &failure,
                                     buffer.out())) {
    SEDUM_TRY(memory.status());
    return buffer.error(failure == SEDUM_FOREIGN_TEMPLATE_TOO_LONG  ? ErrorKind::kContextFull
                        : failure == SEDUM_FOREIGN_TEMPLATE_RUNAWAY ? ErrorKind::kUnsupported
                                                                    : ErrorKind::kInvalidArgument);
  }
  return buffer.text();
}

Result<std::string> normalize_unicode(std::uint32_t form, std::string_view text) {
  ForeignBuffer buffer;
  if (!sedum_foreign_normalize(form, borrow(text), buffer.out())) {
    return buffer.error(ErrorKind::kInvalidArgument);
  }
  return buffer.text();
}

Result<std::vector<TextRange>> segment(std::uint32_t unit, std::string_view text) {
  ForeignBuffer buffer;
  if (!sedum_foreign_segment(unit, borrow(text), buffer.out())) {
    return buffer.error(ErrorKind::kInvalidArgument);
  }
  return buffer.values<TextRange>();
}

Result<std::string> decode_base64(std::string_view text) {
  std::size_t size = most_base64_bytes(text);
  std::string bytes(size, 0);
  ForeignBuffer reason;
  if (!sedum_foreign_base64_decode(bytes_of(text).data(), text.size(),
                                   reinterpret_cast<std::uint8_t*>(bytes.data()), &size,
                                   reason.out())) {
    return reason.error(ErrorKind::kInvalidArgument);
  }
  bytes.resize(size);
  return bytes;
}

}  // namespace sedum
